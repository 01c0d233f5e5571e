package index

import (
	"strings"
	"testing"
)

// To cover a new class or word, add a line.
var namedKernels = []struct {
	want Class
	name string
}{
	{GEMM, "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64"},
	{GEMM, "Cijk_Alik_Bljk_BBS_BH_MT256x128x64"},
	{GEMM, "nvjet_tst_128x8_64x12_2x1_v_bz_TNT"},
	{GEMM, "void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_128x64>(Params)"},
	{GEMM, "void cublasLt::splitKreduce_kernel<32, 16, int>(float*)"},
	{GEMM, "triton_tem_fused_all_reduce_mm_3"},
	{MoE, "fused_moe_kernel"},
	{MoE, "_matmul_ogs_NNT_bf16xbf16xmxfp4_16x128x256x1_swiglu"},
	{MoE, "bmm_Bfloat16_MxE2m1MxE4m3_Fp32_t128x16x256u2_s3_rM_TN_transOut_dynBatch_sm100f"},
	{MoE, "void ck::kernel_moe_gemm_2lds<ck::GridwiseMoeGemmBlockScale<int>>(int)"},
	{GEMM, "void marlin::Marlin<__nv_bfloat16, 256>(int4 const*)"},
	{Elementwise, "triton_poi_fused_constant_pad_nd_moe_forward_0"},
	{Convolution, "sm80_xmma_fprop_implicit_gemm_tf32f32"},
	{Convolution, "void fft2d_r2c_32x32<float>(float2*, cudnn::reduced_divisor)"},
	{Attention, "void pytorch_flash::flash_fwd_kernel<Traits<cutlass::gemm::Shape>>(Params)"},
	{Attention, "triton_tem_fused_flex_attention_0"},
	{Attention, "fused_recurrent_gated_delta_rule_kernel"},
	{Norm, "void at::native::(anonymous namespace)::vectorized_layer_norm_kernel<float>(int)"},
	{Norm, "_ZN7ck_tile6kentryINS_12Rmsnorm2dFwdE"},
	{Softmax, "void (anonymous namespace)::softmax_warp_forward<float>(float*)"},
	{Elementwise, "void at::native::vectorized_elementwise_kernel<4, GeluCUDAKernelImpl>(int)"},
	{Elementwise, "void at::native::multi_tensor_apply_kernel<TensorListMetadata<2>, BinaryOpListAlphaFunctor>(int)"},
	{Elementwise, "void at::native::distribution_elementwise_grid_stride_kernel<float, 4>(int)"},
	{Elementwise, "triton_poi_fused_all_reduce_add_0"},
	{Elementwise, "void vllm::rotary_embedding_kernel<c10::BFloat16>(long*)"},
	{Elementwise, "void fbgemm_gpu::_compute_FP8_quantize_cuda_kernel<float>(float*)"},
	{Reduction, "void at::native::reduce_kernel<512, 1, ReduceOp<float>>(R)"},
	{Reduction, "triton_red_fused_mean_pow_rsqrt_0"},
	{Indexing, "void at::native::index_elementwise_kernel<128, 4>(long)"},
	{Indexing, "void fbgemm_gpu::permute_2D_data_kernel<true>(int)"},
	{Indexing, "void bounds_check_indices_kernel<long>(fbgemm_gpu::FixedDivisor)"},
	{Sorting, "void cub::DeviceRadixSortOnesweepKernel<Policy>(int*)"},
	{Sorting, "void moe::dev::routing::routingIndicesHistogramKernel<P>(P)"},
	{Optimizer, "void at::native::multi_tensor_apply_kernel<FusedOptimizerTensorListMetadata<4>, FusedAdamMathFunctor<float>>(int)"},
	{Memset, "__amd_rocclr_fillBufferAligned"},
	{Communication, "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"},
	{Communication, "void (anonymous namespace)::multimem_all_reduce_kernel<c10::BFloat16, 16>(int)"},
	{Communication, "void vllm::cross_device_reduce_1stage<half, 2>(RankData*)"},
	{Communication, "void deep_ep::intranode::dispatch<8>(int4*)"},
	{Communication, "_ZN7deep_ep9intranode8dispatchILi8EEEvP4int4"},
	{Communication, "kuserbuffers_pushsendrecv(int*)"},
	{Communication, "void userbuffers_fp16_sum_inplace_gpu_mc_rs_oop<8>(int)"},
	{Communication, "void tensorrt_llm::kernels::moe_comm::moeA2ADispatchKernel<P, 8>(int const*)"},
	{Communication, "EpCombineIntraNodeKernel_bf16"},
	{Communication, "void hybrid_ep::dispatch_kernel<unsigned short, 1>(P)"},
	{Reduction, "void small_reduce_kernel<float>(float*)"},
	{Reduction, "triton_spl_fused_all_reduce_cumsum_0"},
	{GEMM, "Custom_Cijk_Alik_Bljk_BBS_BH_MT256x256x64"},
	{MoE, "aiter::fmoe_bf16_blockscaleFp8_g1u1_vs_silu_1tg"},
	{GEMM, "void wvSplitK_hf_sml_<__hip_bfloat16, 64, 2>(int)"},
	{Attention, "triton_tem_fused__to_copy_flex_attention_0"},
	{Attention, "aiter::pa_bf16_noquant_gqa8_1tg_4w"},
	{Elementwise, "triton_poi_fused_flex_attention_1"},
	{Memcpy, "__amd_rocclr_copyBuffer"},
	{Memcpy, "memcpy32_post"},
	{StreamSync, "event_wait"},
	{OtherCompute, "at::cuda::(anonymous namespace)::spin_kernel(long)"},
	{OtherCompute, "void fbgemm_gpu::_offsets_range_cuda_kernel<long>(long)"},
	// A namespace does not decide.
	{GEMM, "void deep_gemm::sm90_fp8_gemm_1d2d_impl<(cute::UMMA::Major)0, 128u, (deep_gemm::GemmType)0>(float*)"},
	{Elementwise, "void deep_gemm::transpose_fp32<512u, 64u>(float const*, float*, unsigned int)"},
	{Elementwise, "_ZN9deep_gemm14transpose_fp32ILj512EEEvPKfPfj"},
	{OtherCompute, "void deep_gemm::smxx_clean_logits<1u>(unsigned int, deep_gemm::Bounds)"},
	{Attention, "void deep_gemm::sm100_fp8_paged_mqa_logits<1u, 64u>(unsigned int)"},
	{Elementwise, "void marlin::gptq_marlin_repack_kernel<256, 4, false>(unsigned int const*)"},
	{MoE, "void marlin_moe_wna16::Marlin<__nv_bfloat16, 256>(int4 const*)"},
	{OtherCompute, "void transformer_engine::fused_attn::extract_seed_and_offset(long*)"},
	{Indexing, "void deep_ep::layout::get_dispatch_layout<256, 4, 8>(long const*, int*)"},
	{Reduction, "void deep_ep::elastic::combine_reduce_epilogue_impl<1>(int)"},
	{OtherCompute, "void hybrid_ep::scan<256, 8>(bool const*)"},
	{Elementwise, "void flashinfer::comm::ulysses::quantize_rows_kernel<half>(half*)"},
	{Norm, "void flashinfer::trtllm_mnnvl_allreduce::rmsNormLamport<__nv_bfloat16, 4>(int)"},
	{Elementwise, "void flashinfer::trtllm_allreduce::lamport_initialize_kernel<float>(float*)"},
	{OtherCompute, "void mymoe::dispatch_kernel<float>(float*)"},
	// A launcher's type does.
	{Convolution, "void xmma_cudnn::gemm::kernel<xmma_cudnn::implicit_gemm::fprop::Kernel_traits<xmma_cudnn::Ampere_hmma>>(Params)"},
	{Attention, "void cutlass::device_kernel<flash::enable_sm90_or_later<flash::FlashAttnFwdSm90<cutlass::gemm::Shape>>>(Params)"},
	{GEMM, "void cutlass::device_kernel<cutlass::gemm::kernel::GemmUniversal<cute::tuple<int, int>>>(Params)"},
	{Sorting, "void ck_tile::kentry<2, ck_tile::MoeSortingMultiPhaseKernel_P23<int>>(int)"},
	// Communication.
	{Communication, "void deep_ep::internode_ll::combine<false, 7168>(void*)"},
	{Communication, "void deep_ep::intranode::cached_notify_combine<8>(void**)"},
	{Communication, "void deep_ep::elastic::hybrid_dispatch_impl<1, 2>(int)"},
	{Communication, "void hybrid_ep::device_sync_kernel<4>(unsigned int*)"},
	{Communication, "void flashinfer::comm::pcie_ipc::ipc_rsag_push_param_kernel<half>(P)"},
	{Communication, "void flashinfer::comm::ulysses::ulysses_a2a_kernel<half>(P)"},
	{Communication, "void flashinfer::trtllm_mnnvl_allreduce::oneshotAllreduceFusionKernel<4, __nv_bfloat16>(int)"},
	{Communication, "c10d::symmetric_memory::barrier_kernel(unsigned int**, int)"},
	{Communication, "_ZN5aiter26cross_device_reduce_2stageIDF16bLi8EEEvPNS_8RankDataE"},
	{Communication, "hccl::broadcast"},
	{Communication, "mscclKernel_Sum_half_LL_false"},
	// Attention and experts.
	{Attention, "void flashinfer::SingleDecodeWithKVCacheKernel<half>(P)"},
	{Attention, "void flashinfer::PersistentVariableLengthMergeStatesKernel<8u>(float*)"},
	{Attention, "void flashinfer::sparse_mla_decode_dsv3_2_kernel<1>(P)"},
	{Attention, "sage_fwd_mxfp4"},
	{OtherCompute, "message_fwd"},
	{Attention, "_fwd_kernel_stage2"},
	{Attention, "fmhaSm100fKernel_QkvBfloat16OBfloat16H64PagedKvSlidingOrChunkedCausalP64VarSeqQ8Kv128Persistent"},
	{Indexing, "_fwd_kernel_ep_scatter_1"},
	{Sorting, "void vllm::moe::moe_align_block_size_small_batch_expert_kernel<int>(int const*)"},
	{Sorting, "void vllm::moe::topkGating<8, 128, (vllm::moe::ScoringFunc)0>(float const*)"},
	{Reduction, "void vllm::moe::moe_sum_vec_kernel<c10::BFloat16, int>(int)"},
	{Reduction, "void moe::dev::finalize::finalizeKernelVecLoad<moe::dev::finalize::KernelParams<int>>(int)"},
	{Indexing, "void tensorrt_llm::kernels::cutlass_kernels::expandInputRowsKernel<__nv_bfloat16>(int)"},
	{Elementwise, "void tensorrt_llm::kernels::cutlass_kernels::doActivationKernel<__nv_fp8_e4m3>(int)"},
}

var namedOps = []struct {
	want Class
	name string
}{
	{GEMM, "aten::addmm"},
	{MoE, "vllm::moe_forward"},
	{Convolution, "aten::miopen_convolution"},
	{Attention, "vllm::unified_attention_with_output"},
	{OtherCompute, "deep_gemm::transform_sf"},
	{OtherCompute, "fbgemm::asynchronous_complete_cumsum"},
}

func TestClassByName(t *testing.T) {
	covered := map[Class]bool{}
	for _, c := range namedKernels {
		covered[c.want] = true
		if classOfKernel(c.name) != c.want {
			t.Errorf("kernel %s is %v, want %v", c.name, classOfKernel(c.name), c.want)
		}
	}
	for _, c := range namedOps {
		if got := classOfOp(c.name); got != c.want {
			t.Errorf("op %s is %v, want %v", c.name, got, c.want)
		}
	}
	for class := range Class(len(classNames)) {
		if !covered[class] {
			t.Errorf("no kernel of class %v is tested", class)
		}
	}
}

func TestNoWordIsShadowedByAnEarlierRule(t *testing.T) {
	for _, rules := range [][]nameRule{kernelRules, opRules} {
		for _, rule := range rules {
			for _, word := range rule.words {
				if got := newRuleTable(rules).classOf(strings.TrimPrefix(word, "^")); got != rule.class {
					t.Errorf("%q gives %v, want %v", word, got, rule.class)
				}
			}
		}
	}
}
