package alu

import (
	"math"

	"wavetap/vgpu/internal/minifloat"
)

// AtomicOp gives a memory word's new value from its old one and the
// instruction's data. Only the word's own width matters.
type AtomicOp func(old, data, data2 uint64) uint64

// Atomic returns an atomic operation, or nil. Names are those of the LDS
// instructions, without "ds_" and "_rtn".
func Atomic(name string) AtomicOp { return atomicOps[name] }

var atomicOps = merge(
	integerAtomics[uint32, int32]("32"), integerAtomics[uint64, int64]("64"),
	floatAtomics("32", func(x uint64) float32 { return math.Float32frombits(uint32(x)) },
		func(x float32) uint64 { return uint64(math.Float32bits(x)) }),
	floatAtomics("64", math.Float64frombits, math.Float64bits),
	map[string]AtomicOp{"pk_add_f16": addPair(minifloat.Half),
		"pk_add_bf16": addPair(minifloat.BF16)},
)

func either[T any](condition bool, then, otherwise T) T {
	if condition {
		return then
	}
	return otherwise
}

func integerAtomics[U uint32 | uint64, S int32 | int64](size string) map[string]AtomicOp {
	ops := map[string]AtomicOp{}
	for name, f := range map[string]func(old, a, b U) U{
		"wrxchg_b": func(_, a, _ U) U { return a },
		"cmpst_b":  func(old, expected, b U) U { return either(old == expected, b, old) },
		"add_u":    func(old, a, _ U) U { return old + a },
		"sub_u":    func(old, a, _ U) U { return old - a },
		"rsub_u":   func(old, a, _ U) U { return a - old },
		"inc_u":    func(old, limit, _ U) U { return either(old >= limit, 0, old+1) },
		"dec_u": func(old, limit, _ U) U {
			return either(old == 0 || old > limit, limit, old-1)
		},
		"wrap_b":  func(old, a, b U) U { return either(old >= a, old-a, old+b) },
		"min_u":   func(old, a, _ U) U { return min(old, a) },
		"max_u":   func(old, a, _ U) U { return max(old, a) },
		"min_i":   func(old, a, _ U) U { return U(min(S(old), S(a))) },
		"max_i":   func(old, a, _ U) U { return U(max(S(old), S(a))) },
		"and_b":   func(old, a, _ U) U { return old & a },
		"or_b":    func(old, a, _ U) U { return old | a },
		"xor_b":   func(old, a, _ U) U { return old ^ a },
		"mskor_b": func(old, mask, b U) U { return old&^mask | b },
	} {
		ops[name+size] = func(old, a, b uint64) uint64 { return uint64(f(U(old), U(a), U(b))) }
	}
	return ops
}

func floatAtomics[T float](size string, value func(uint64) T,
	bits func(T) uint64) map[string]AtomicOp {
	order := ordering[T]{ieee: true}
	on := func(f func(a, b T) T) AtomicOp {
		return func(old, a, _ uint64) uint64 { return bits(f(value(old), value(a))) }
	}
	return map[string]AtomicOp{
		"add_f" + size: on(add), "min_f" + size: on(order.min), "max_f" + size: on(order.max),
		"cmpst_f" + size: func(old, expected, b uint64) uint64 {
			return either(value(old) == value(expected), b, old)
		},
	}
}

func addPair(f minifloat.Format) AtomicOp {
	return func(old, a, _ uint64) uint64 {
		sum := func(at int) uint64 {
			return uint64(f.Encode(f.Decode(uint32(old>>at))+f.Decode(uint32(a>>at)))) << at
		}
		return sum(0) | sum(16)
	}
}
