package differential_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// A production is an expression in which $type stands for any expression of that
// type, $T for one of the production's own, and #n for a number below n. T and S
// are the type and its signed counterpart.
var (
	integerProductions = []string{
		"T($T + $T)", "T($T - $T)", "T(1u * $T * $T)", "T(1u * $T * $T + $T)", "T($T + #70)",
		"T($T - #40000u)",
		"T($T & $T)", "T($T | $T)", "T($T ^ $T)", "T(~$T)", "T($T & #70000u)",
		"T(1u * $T << #8)", "T($T >> #8)", "T(S($T) >> #8)",
		"T(1u * $T << $u8 % (8 * sizeof(T)))", "T(S($T) >> $u32 % (8 * sizeof(T)))",
		"least<T>($T, $T)", "T(greatest<S>($T, $T))", "T(least<S>(greatest<S>($T, -#90), #90))",
		"quotient<T>($T, $T)", "T(residue<S>($T, $T))", "quotient<T>($T, #200)",
		"T($u8)", "T(i8($u8))", "T($u16)", "T(i16($u16))", "T($u32 >> 8 * #4)", "T(i32($u32))",
		"T($u64 >> #64)",
		"T($bool)", "T(-$bool)", "T(__builtin_popcountll($T))", "T(__builtin_clzll($T | 1))",
		"T(($u16x2)[#2])", "whole<T>($f16)", "whole<T>($f32)", "whole<T>($f64)",
		"T(as<u32>(notNaN($f32)))", "T(as<u16>(notNaN($f16)))", "T(table[$u8 % 8])",
		"T(UNIFORM(first.u[#3]) >> #32)",
	}
	floatProductions = []string{
		"T($T + $T)", "T($T - $T)", "T($T * $T)", "T(-$T)", "T(-$T * T(#5))", "T($T + T(0.#99))",
		"T(i8($u8))", "T($u8)", "T(i16($u16))", "T($f16)", "T(($f16x2)[#2])",
		// LLVM 19 narrows a product with v_fma_mix and an addend of +0, which loses a -0.
		"unsigned0(T($f32))", "unsigned0(T(($f32x2)[#2]))",
	}
	wideFloatProductions = []string{
		"($T / $T)", "std::fma($T, $T, $T)", "std::fabs($T)", "std::sqrt($T)", "std::floor($T)",
		"std::rint($T)",
		"unsigned0(std::fmin($T, $T))", "unsigned0(std::fmax($T, $T))", "std::ldexp($T, i8($u8))",
		"T(i32($u32))", "T($u64)", "T($f64)",
	}
	vectorProductions = []string{"($T + $T)", "($T - $T)", "($T * $T)", "(-$T)", "T(($T).yx)",
		"T(($T).yy)"}
	anyProductions = []string{"($bool ? $T : $T)", "called<T>($T, $T, $bool)"}
)

type valueType struct {
	name        string
	initial     string
	productions []string
}

var valueTypes = []valueType{
	{"u8", "in.u[#3] >> #8", integerProductions},
	{"u16", "in.u[#3] >> #8", integerProductions},
	{"u32", "in.u[#3] >> #8", integerProductions},
	{"u64", "in.u[#3]", integerProductions},
	{"f16", "in.h[#4]", floatProductions},
	{"f32", "in.f[#3]", slices.Concat(floatProductions, wideFloatProductions)},
	{"f64", "in.d[#3]", slices.Concat(floatProductions, wideFloatProductions)},
	{"u16x2", "as<T>(u32(in.u[#3]))", slices.Concat(vectorProductions,
		[]string{"(T{$u16, $u16})", "as<T>($u32)", "($T >> u16(#16))",
			"__builtin_elementwise_max($T, $T)"})},
	{"f16x2", "T{in.h[#4], in.h[#4]}",
		slices.Concat(vectorProductions, []string{"(T{$f16, $f16})", "($T * f16(#3))"})},
	{"f32x2", "T{in.f[#3], in.f[#3]}",
		slices.Concat(vectorProductions, []string{"(T{$f32, $f32})", "($T + f32(#5))"})},
	{"bool", "in.u[#3] >> #8 & 1", []string{
		"($u8 < $u8)", "(i16($u16) >= i16($u16))", "($u32 > $u32)", "($u32 % 3 == 1)",
		"(i64($u64) <= i64($u64))",
		"($f16 < $f16)", "($f32 >= $f32)", "($f64 != $f64)", "(!$T)", "($T && $T)", "($T || $T)",
		"($T != $T)",
	}},
}

const variablesOfEachType = 2

var (
	hole     = regexp.MustCompile(`\$\w+|#\d+`)
	typeName = regexp.MustCompile(`\$?\b[TS]\b`)
)

type generator struct {
	*rand.Rand
	strings.Builder
}

func pick[T any](g *generator, choices []T) T { return choices[g.IntN(len(choices))] }

func (g *generator) fill(production string, t valueType, depth int) string {
	names := map[string]string{"T": t.name, "$T": "$" + t.name, "S": "i" + t.name[1:]}
	production = typeName.ReplaceAllStringFunc(production, func(n string) string {
		return names[n]
	})
	return hole.ReplaceAllStringFunc(production, func(h string) string {
		var limit int
		if _, err := fmt.Sscanf(h, "#%d", &limit); err == nil {
			return fmt.Sprint(g.IntN(limit))
		}
		i := slices.IndexFunc(valueTypes, func(t valueType) bool { return t.name == h[1:] })
		return g.expression(valueTypes[i], depth-1)
	})
}

func (g *generator) variable(t valueType) string {
	return fmt.Sprintf("%s_%d", t.name, g.IntN(variablesOfEachType))
}

func (g *generator) expression(t valueType, depth int) string {
	if depth <= 0 || g.IntN(5) == 0 {
		return g.variable(t)
	}
	return g.fill(pick(g, slices.Concat(t.productions, anyProductions)), t, depth)
}

// statements emits each value that it assigns outside a loop, so that a later
// assignment cannot hide a wrong one.
func (g *generator) statements(count, nesting int, inLoop bool) {
	for range count {
		t := pick(g, valueTypes)
		switch kind := g.IntN(12); {
		case kind == 0 && nesting > 0:
			g.WriteString(g.fill("if ($bool) {\n", t, 3))
			g.statements(2, nesting-1, inLoop)
			g.WriteString("} else {\n")
			g.statements(1, nesting-1, inLoop)
			g.WriteString("}\n")
		case kind == 1 && nesting > 0:
			g.WriteString(g.fill("for (int n = $u8 % 4; n > 0; n--) {\n", t, 2))
			g.statements(3, nesting-1, true)
			g.WriteString(g.fill("if ($bool) break;\n}\n", t, 2))
		case kind == 2:
			g.WriteString(g.fill("table[$u32 % 8] = $u32;\n", t, 2))
		default:
			v := g.variable(t)
			fmt.Fprintf(g, "%s = %s;\n", v, g.fill(pick(g, t.productions), t, 3))
			if !inLoop {
				fmt.Fprintf(g, "out << %s;\n", v)
			}
		}
	}
}

// generate writes the kernel of a seed.
func generate(seed uint64) string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	fmt.Fprintf(g, "KERNEL(generated%d) {\n", seed)
	g.WriteString("const Input &first = out.ofLane(0);\nu32 table[8] = {3, 1, 4, 1, 5, 9, 2, 6};\n")
	var results strings.Builder
	for _, t := range valueTypes {
		for i := range variablesOfEachType {
			fmt.Fprintf(g, "%s %[1]s_%d = %s;\n", t.name, i, g.fill(t.initial, t, 0))
			fmt.Fprintf(&results, " << %s_%d", t.name, i)
		}
	}
	g.statements(24, 2, false)
	fmt.Fprintf(g, "out%s;\n}\n", &results)
	return g.String()
}
