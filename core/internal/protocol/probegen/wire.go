package main

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"regexp"
	"strings"

	"wavetap/core/internal/amd/rocm"
	"wavetap/core/internal/settings/rank"
)

// writeWire translates package wire's constants and structs to C, and has C assert Go's sizes.
func writeWire(out *bytes.Buffer) error {
	files := token.NewFileSet()
	var parsed []*ast.File
	for _, name := range []string{"records.go", "ring.go", "shortcut.go", "probe.go", "settings.go", "host.go", "patches.go", "python.go", "samples.go", "pytorch.go", "standby.go"} {
		f, err := parser.ParseFile(files, name, nil, 0)
		if err != nil {
			return err
		}
		parsed = append(parsed, f)
	}
	info := types.Info{Defs: map[*ast.Ident]types.Object{}}
	if _, err := new(types.Config).Check("wire", files, parsed, &info); err != nil {
		return err
	}
	fmt.Fprint(out, "// core/internal/protocol/wire explains these.\n#pragma once\n#include <stdint.h>\n\n")
	fmt.Fprintf(out, "#define FRAME_WORDS %d\n", rocm.FrameWords)
	fmt.Fprintf(out, "#define RANK_VARIABLES \\\n  \"%s\"\n", strings.Join(rank.Variables(), "\", \\\n  \""))
	for _, f := range parsed {
		ast.Inspect(f, func(n ast.Node) bool {
			name, _ := n.(*ast.Ident)
			switch object := info.Defs[name].(type) {
			case *types.Const:
				fmt.Fprintf(out, "#define %s %s\n", strings.ToUpper(snake(object.Name())), object.Val().ExactString())
			case *types.TypeName:
				writeStruct(out, object)
			}
			return true
		})
	}
	return nil
}

func writeStruct(out *bytes.Buffer, name *types.TypeName) {
	s, ok := name.Type().Underlying().(*types.Struct)
	if !ok {
		return
	}
	fmt.Fprintf(out, "\n%s {\n", cType(name.Type()))
	for i := range s.NumFields() {
		t, field := s.Field(i).Type(), snake(s.Field(i).Name())
		if field == "_" {
			field = fmt.Sprint("padding", i)
		}
		if a, ok := t.(*types.Array); ok {
			t, field = a.Elem(), fmt.Sprintf("%s[%d]", field, a.Len())
		}
		fmt.Fprintf(out, "  %s %s;\n", cType(t), field)
	}
	size := types.SizesFor("gc", "amd64").Sizeof(s)
	fmt.Fprintf(out, "};\n_Static_assert(sizeof(%s) == %d, \"differs from Go\");\n", cType(name.Type()), size)
}

func cType(t types.Type) string {
	if basic, ok := t.Underlying().(*types.Basic); ok {
		return basic.Name() + "_t"
	}
	return "struct " + snake(t.(*types.Named).Obj().Name())
}

var wordEnd = regexp.MustCompile(`([a-z])([A-Z])`)

func snake(name string) string { return strings.ToLower(wordEnd.ReplaceAllString(name, "${1}_$2")) }
