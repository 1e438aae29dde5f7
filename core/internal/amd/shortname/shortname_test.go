package shortname

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func shortNames(names ...string) map[string]string {
	stems := map[string]string{}
	for _, name := range names {
		stems[name] = Stem(name)
	}
	return Of(stems)
}

func TestStems(t *testing.T) {
	for name, want := range map[string]string{
		"x = f(y)":                                    "x = f(y)",
		"f(y) of layer 2":                             "f(y) of layer 2",
		"saxpy":                                       "saxpy",
		"Memset (Device)":                             "Memset (Device)",
		"main$_omp_fn$0":                              "main$_omp_fn$0",
		"saxpy(float*, int) [clone .kd]":              "saxpy",
		"_Z5saxpyPfi.kd":                              "saxpy",
		"_ZN5aiter9some_normIDF16bLi256ELi":           "some_norm",
		"(anonymous namespace)::step(double*)":        "step",
		"void solver::kernel<double>(double*)":        "solver::kernel<double>",
		"void tile<128u, (Mode)2, unsigned int>(int)": "tile<128, 2, uint>",
		"void cut_short<c10::BFloat16, ns::Epilo":     "cut_short<bf16, Epilo>",
		"void gate<__half, &(__half ns::silu<__half>(__half const&))>(__half*)":                        "gate<half, silu>",
		"std::enable_if<!(false), void>::type gemv::kernel<int, float>(Params<float>)":                 "gemv::kernel<int, float>",
		"void rocblas_dot_kernel_with_long_name<int, 512, 8, true, rocblas_complex_num<double> >(int)": "rocblas_dot_kernel_with_long_name<complex<double>>",

		"Cijk_Alik_Bljk_HHS_BH_Bias_HA_S_SAV_UserArgs_MT64x32x256_MI16x16x1_SN_GSU4": "Cijk_Alik_Bljk_HHS_BH_MT64x32x256",
		"Cijk_SS_BiasS_HAS_ScaleAlphaVec_PostGSU16_VW4":                              "Cijk_SS_BiasS_HAS_ScaleAlphaVec_PostGSU16_VW4",
		"igemm_fwd_gtcx3_nhwc_fp16_bx0_ex1_bt64x64x32_wt32x32x8_ws1x1_wr2x2_ta1x8":   "igemm_fwd_gtcx3_nhwc_fp16_bx0_ex1_bt64x64x32...",
		"__omp_offloading_fd00_1a2b3c__Z6smoothPdi_l12":                              "omp smooth:12",
		"__omp_offloading_803_1a2b3c__QMgridPrelax_l7":                               "omp relax:7",

		// PyTorch's, in GNU's style and in LLVM's.
		"void at::native::vectorized_elementwise_kernel<4, at::native::tanh_kernel_cuda(at::TensorIteratorBase&)::{lambda()#2}::" +
			"operator()() const::{lambda(c10::Half)#1}, std::array<char*, 2ul> >(int)": "vectorized_elementwise<tanh, half>",
		"void at::native::vectorized_elementwise_kernel<4, at::native::tanh_kernel_cuda(at::TensorIteratorBase&)::'lambda0'()::" +
			"operator()() const::'lambda'(c10::Half), std::array<char*, 2ul>>(int)": "vectorized_elementwise<tanh, half>",
		"void at::native::elementwise_kernel<128, 2, void at::native::gpu_kernel_impl_nocast<at::native::BinaryFunctor<c10::Half, " +
			"c10::Half, c10::Half, at::native::DivFunctor<float>>>(at::TensorIteratorBase&)::'lambda'(int)>(int)": "elementwise<DivFunctor, half>",

		"void rocprim::V::detail::trampoline_kernel<rocprim::V::wrapped_merge_config<rocprim::V::default_config, short>, " +
			"(rocprim::V::target_arch)942, ihipError_t rocprim::V::detail::merge_impl<short*, main::'lambda'(short, short)>(void*)::" +
			"'lambda'(auto), rocprim::V::default_config_selector>(int)": "rocprim::merge<short>",
		"void ck_tile::kentry<256, 2, ck_tile::FmhaFwdKernel<ck_tile::Pipeline<int>>, ck_tile::Kargs>(ck_tile::Kargs)": "FmhaFwdKernel",
		"void cutlass::device_kernel<flash::enable_sm90_or_later<flash::FlashAttnFwdSm90<Loop> > >(Params)":            "FlashAttnFwdSm90",
		"void Kokkos::Impl::hip_parallel_launch_local_memory<Kokkos::Impl::ParallelFor<par_for<Heat::step()::{lambda(int)#1}>(int)::" +
			"{lambda(int)#1}, Kokkos::RangePolicy<Kokkos::HIP>, Kokkos::HIP>, 1024u, 1u>(int)": "ParallelFor<Heat::step>",
		"void RAJA::policy::hip::impl::forallp_hip_kernel<RAJA::policy::hip::hip_exec<RAJA::Direct, 256>, " +
			"RAJA::Iterators::numeric_iterator<long>, advect(double*)::'lambda'(long), long>(long)": "advect",
		"void amrex::launch_global<256, amrex::ParallelFor<256, Mesh::fill(int)::{lambda(int)#1}>(int)::{lambda()#1}>(int)": "ParallelFor<Mesh::fill>",
	} {
		if got := Stem(name); got != want {
			t.Errorf("%s is %q, not %q", name, got, want)
		}
	}
}

func TestKernelsWithOneStemKeepWhatDiffers(t *testing.T) {
	const tensile, stem = "Cijk_Ailk_Bljk_SB_MT64x64x16_SN_", "Cijk_Ailk_Bljk_SB_MT64x64x16"
	want := map[string]string{
		tensile + "GSU1_K1_WGM1": stem + " [GSU1 WGM1]",
		tensile + "GSU1_K1_WGM8": stem + " [GSU1 WGM8]",
		tensile + "GSU4_K1_WGM8": stem + " [GSU4]",
		"scale(float*)":          "scale [float]",
		"scale(double*)":         "scale [double]",
		"a::init()":              "init [a]",
		"b::init()":              "init [b]",
		"alone(int)":             "alone",

		"void kentry<main::{lambda()#1}>()":   "main [lambda1]",
		"void kentry<main::'lambda0'()>(int)": "main [lambda2]",
	}
	if got := shortNames(slices.Collect(maps.Keys(want))...); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if Fits(stem+" [GSU4]", tensile+"GSU1_K1_WGM8", stem) {
		t.Error("a kernel fits the short name of another")
	}
}

func TestAnyNamesGetDifferentShortNamesThatFitThem(t *testing.T) {
	parts := []string{
		"<", ">", "(", ")", "{", "}", "[", "]", " [", "::", ", ", " ", "_", "*", "&", "...", "#", "lambda", "'lambda'", "operator", "1", "2",
		"float", "complex", "kentry", "elementwise_kernel", "_Z", "Cijk_A", "é", strings.Repeat("long_name", 7), "(anonymous namespace)",
	}
	name := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 12), func(p []string) string { return strings.Join(p, "") })
	rapid.Check(t, func(t *rapid.T) {
		start, taken := name.Draw(t, "start"), map[string]string{}
		names := rapid.SliceOfN(rapid.Map(name, func(end string) string { return start + end }), 1, 20).Draw(t, "names")
		for name, short := range shortNames(names...) {
			Purpose(name)
			if taken[short] != "" || short == "" || utf8.RuneCountInString(short) > Width || !Fits(short, name, Stem(name)) {
				t.Fatalf("%q is %q, which is too long, does not fit it, or is %q too", name, short, taken[short])
			}
			taken[short] = name
		}
	})
}

// The time for a name must not grow with their number, even if all have one stem.
func BenchmarkOf(b *testing.B) {
	for _, count := range []int{1000, 100_000} {
		names := make([]string, count)
		for i := range names {
			names[i] = fmt.Sprintf("Cijk_Ailk_Bljk_SB_MT64x64x16_%sGSU%d_WGM%d", strings.Repeat("K1_", 80), i%100, i/100)
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				shortNames(names...)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/name")
		})
	}
}
