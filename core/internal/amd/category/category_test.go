package category

import "testing"

func TestOf(t *testing.T) {
	for want, names := range map[string][]string{
		GEMM: {
			"Cijk_Ailk_Bljk_SB_MT64x64x16", "void mul_mat_vec_q<(ggml_type)2, 1>(void const*)", "ampere_sgemm_128x64_tn", "fused_moe_kernel",
			"void cutlass::Kernel2<cutlass_80_tensorop_bf16_s16816gemm_relu_bf16_64x64>(Params)", "nvjet_tst_128x64_64x4_h_bz_TNT",
		},
		Attention:   {"attn_fwd", "void ck_tile::kentry<256, ck_tile::FmhaBwdKernel<ck_tile::Gemm>>(int)", "void paged_attention_reduce_kernel<float>()"},
		Convolution: {"igemm_wrw_gtcx3_nhwc_bf16", "miopenSp3AsmConv_v30_3_1_gfx9_fp32", "sm90_xmma_fprop_implicit_gemm_f16"},
		Communication: {
			"ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)", "void rcclGenericKernel<2>(Args)",
			"mscclKernel_Sum_half_LL(ncclDevComm*)", "_ZN5aiter26cross_device_reduce_2stageIfLi8EEEvv",
		},
		Elementwise: {
			"void at::native::elementwise_kernel<128, at::native::direct_copy_kernel_cuda()::{lambda(float)#1}>(int)",
			"triton_poi_fused_convolution_relu_0", "void convert_unary<float>(float*)", "saxpy(float*)",
		},
		Reduction:       {"void at::native::reduce_kernel<512, at::native::ReduceOp<float, at::native::NormTwoOps<float>>>(int)"},
		Copy:            {"__amd_rocclr_copyBuffer", "__amd_rocclr_copyBufferRectAligned.kd"},
		"fill":          {"__amd_rocclr_fillBufferAligned"},
		"normalization": {"MIOpenBatchNormFwdTrainSpatial", "triton_red_fused_native_layer_norm_1"},
		"sort":          {"void rocprim::trampoline_kernel<rocprim::default_config, rocprim::radix_sort_impl<int>()::'lambda'(auto)>()"},
		Other:           {"", "laplacian(GemmParams)", "void step<FuncClass>(int)", "two_shot_all_reduce_kernel"},
	} {
		for _, name := range names {
			if got := Of(name); got != want {
				t.Errorf("%s is %s, not %s", name, got, want)
			}
		}
	}
}
