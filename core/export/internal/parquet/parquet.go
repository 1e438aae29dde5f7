// Package parquet writes the tables of a trace as Parquet files.
//
// It uses Arrow Go's column writers and not pqarrow, which would link gRPC and triple the size of wavetap.
package parquet

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"strconv"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/schema"
	"github.com/klauspost/compress/zstd"

	"wavetap/arrowout"
	"wavetap/core/export/internal/staged"
	"wavetap/core/internal/rows/kernellabel"
)

// A row group is held in memory until it reaches either of these limits.
const groupRows, groupBytes = 1 << 18, 64 << 20

// Write writes PREFIX_TABLE.parquet for each table that has rows.
func Write(ctx context.Context, trace *arrowout.Trace, out *staged.Files) error {
	for _, table := range arrowout.Tables {
		if err := writeTable(ctx, trace, table, out); err != nil {
			return err
		}
	}
	return nil
}

func writeTable(ctx context.Context, trace *arrowout.Trace, table *arrowout.Table, out *staged.Files) error {
	batches := trace.Batches(table)
	if table == arrowout.TableOf[arrowout.Kernel]() {
		batches.Release()
		batches = kernellabel.Batches(trace, memory.DefaultAllocator)
	}
	defer batches.Release()
	if !batches.Next() {
		return batches.Err()
	}
	f, err := out.Create("_" + table.Name + ".parquet")
	if err != nil {
		return err
	}
	sink := &sink{buffer: bufio.NewWriterSize(f, 1<<20)}
	w, err := newWriter(sink, batches.Schema(), trace.Emulated())
	if err != nil {
		return err
	}
	var group file.BufferedRowGroupWriter
	var scratch column
	rows := int64(groupRows)
	for more := true; more && ctx.Err() == nil && sink.err == nil; more = batches.Next() {
		if rows >= groupRows || group.TotalBytesWritten() >= groupBytes {
			group, rows = w.AppendBufferedRowGroup(), 0 // It closes the one before.
		}
		rows += batches.Record().NumRows()
		if err := scratch.writeBatch(group, batches.Record()); err != nil {
			return err
		}
	}
	return errors.Join(ctx.Err(), batches.Err(), w.Close(), sink.buffer.Flush())
}

// A sink hides write errors from Arrow Go's writer, which ignores some and panics on others. The buffer keeps
// the error, and returns it from Flush.
type sink struct {
	buffer *bufio.Writer
	err    error
}

func (s *sink) Write(p []byte) (int, error) {
	_, s.err = s.buffer.Write(p)
	return len(p), nil
}

// quickZstd compresses every page with one encoder. Arrow Go's codec makes a new one for each.
type quickZstd struct {
	compress.Codec
	encoder *zstd.Encoder
}

func (q quickZstd) EncodeLevel(dst, src []byte, _ int) []byte {
	return q.encoder.EncodeAll(src, dst[:0])
}

var registerZstd = sync.OnceValue(func() error {
	codec, err := compress.GetCodec(compress.Codecs.Zstd)
	encoder, newErr := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
	compress.RegisterCodec(compress.Codecs.Zstd, quickZstd{codec, encoder})
	return errors.Join(err, newErr)
})

func newWriter(to io.Writer, table *arrow.Schema, emulated bool) (*file.Writer, error) {
	// The Arrow schema tells readers what Parquet's cannot: which strings are dictionary-encoded.
	var serialised bytes.Buffer
	notes := metadata.NewKeyValueMetadata()
	err := errors.Join(
		registerZstd(),
		ipc.NewWriter(&serialised, ipc.WithSchema(table)).Close(),
		notes.Append("ARROW:schema", base64.StdEncoding.EncodeToString(serialised.Bytes())),
		notes.Append("wavetap.emulated", strconv.FormatBool(emulated)),
	)
	if err != nil {
		return nil, err
	}
	root := group("schema", parquet.Repetitions.Required, nil, nodes(table.Fields())...)
	properties := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Zstd), parquet.WithDictionaryDefault(false),
	}
	for i, leaves := 0, schema.NewSchema(root); i < leaves.NumColumns(); i++ {
		if leaf := leaves.Column(i); leaf.PhysicalType() == parquet.Types.ByteArray {
			// Statistics would keep bytes of a batch that has been unmapped.
			properties = append(properties, parquet.WithStatsFor(leaf.Path(), false),
				parquet.WithDictionaryFor(leaf.Path(), leaf.LogicalType().Equals(schema.StringLogicalType{})))
		}
	}
	return file.NewParquetWriter(to, root,
		file.WithWriterProps(parquet.NewWriterProperties(properties...)), file.WithWriteMetadata(notes)), nil
}

// nodes returns the Parquet types of Arrow fields, with lists and maps in the standard three levels.
func nodes(fields []arrow.Field) (list []schema.Node) {
	for _, f := range fields {
		repetition := parquet.Repetitions.Required
		if f.Nullable {
			repetition = parquet.Repetitions.Optional
		}
		switch t := f.Type.(type) {
		case *arrow.MapType:
			entries := group("key_value", parquet.Repetitions.Repeated, nil, nodes([]arrow.Field{t.KeyField(), t.ItemField()})...)
			list = append(list, group(f.Name, repetition, schema.MapLogicalType{}, entries))
		case *arrow.ListType:
			element := t.ElemField()
			element.Name = "element"
			elements := group("list", parquet.Repetitions.Repeated, nil, nodes([]arrow.Field{element})...)
			list = append(list, group(f.Name, repetition, schema.ListLogicalType{}, elements))
		default:
			logical, physical := leafType(t)
			list = append(list, schema.MustPrimitive(schema.NewPrimitiveNodeLogical(f.Name, repetition, logical, physical, -1, -1)))
		}
	}
	return list
}

func group(name string, repetition parquet.Repetition, logical schema.LogicalType, fields ...schema.Node) *schema.GroupNode {
	return schema.MustGroup(schema.NewGroupNodeLogical(name, repetition, fields, logical, -1))
}

func leafType(t arrow.DataType) (schema.LogicalType, parquet.Type) {
	switch {
	case t.ID() == arrow.FLOAT64:
		return schema.NoLogicalType{}, parquet.Types.Double
	case t.ID() == arrow.BINARY:
		return schema.NoLogicalType{}, parquet.Types.ByteArray
	case !arrow.IsInteger(t.ID()):
		return schema.StringLogicalType{}, parquet.Types.ByteArray
	}
	bits := t.(arrow.FixedWidthDataType).BitWidth()
	logical := schema.NewIntLogicalType(int8(bits), arrow.IsSignedInteger(t.ID()))
	if bits == 64 {
		return logical, parquet.Types.Int64
	}
	return logical, parquet.Types.Int32
}
