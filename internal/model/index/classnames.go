package index

import (
	"math"
	"slices"
	"strings"
	"sync"
)

var kernelRules = []nameRule{
	// Inductor names a kernel after the ops near it, collectives among them.
	{Elementwise, []string{"^triton_poi_", "^triton_for_"}},
	{Reduction, []string{"^triton_red_", "^triton_per_", "^triton_spl_", "^triton_mix_"}},
	{Attention, []string{"flex_attention"}},
	{GEMM, []string{"^triton_tem_"}},
	// Helpers that are named after the GEMM or the collective that they prepare or finish.
	{Elementwise, []string{"repack", "prepack", "lamport_initialize", "lamportinitialize", "copy_epilogue"}},
	{Indexing, []string{
		"dispatch_layout", "gemm_starts", "gemm_data", "gemm_args", "problem_sizes", "expert_offsets", "computestrides", "_ep_scatter", "_ep_gather",
	}},
	{Reduction, []string{"reduce_epilogue", "finalizemoe", "^finalizekernel"}},
	{Communication, []string{
		"nccl", "rccl", "^hccl", "^hcom_", "^msccl", "oneccl", "nvshmem", "cross_device_reduce", "multimem_", "all_reduce", "allreduce",
		"all_gather", "allgather", "reduce_scatter", "reducescatter", "_rsag", "all_to_all", "alltoall", "all2all", "^a2a_", "_a2a_", "moea2a",
		"quickreduce", "userbuffers", "epdispatch", "epcombine", "notify_dispatch",
	}},
	{Memcpy, []string{"^memory_copy_", "^amd_rocclr_copybuffer", "^dma_request", "^memcpy32_post", "^memcpy128"}},
	{Memset, []string{"^amd_rocclr_fillbuffer"}},
	{StreamSync, []string{"^event_wait", "^event_record"}},
	{Optimizer, []string{"fusedadam", "adamfunctor", "adamcapturable", "fusedsgd", "sgdfunctor", "lambstage", "fusedadagrad", "^koptimizer"}},
	{Indexing, []string{"index_elementwise", "scatter_gather"}},
	{Elementwise, []string{"elementwise_kernel", "distribution_elementwise"}},
	{Attention, []string{
		"reshape_and_cache", "flash_fwd", "flash_bwd", "fmha", "attention", "attn", "sdpa", "kvcache", "kv_cache", "gated_delta",
		"flash_mla", "sparse_mla", "cache_mla", "^mla_", "_mla_", "^pa_", "^sage_fwd", "^sage_bwd", "^kernel_mha", "mqa_logits",
		"^fwd_grouped_kernel_stage", "^fwd_kernel", "mergestate", "merge_state", "^reduce_segments", "compute_dot_do_o",
	}},
	{Convolution, []string{
		"conv1d", "conv2d", "conv3d", "convolution", "convolve", "_conv_", "conv_depthwise", "scudnn", "fprop", "dgrad", "wgrad",
		"winograd", "^igemm_", "im2col", "col2im", "miopensp3asmconv", "fft2d_r2c", "fft2d_c2r",
	}},
	// The products of a mixture of experts. Its routing is sorting, and its final sum a reduction.
	{MoE, []string{
		"mega_moe", "fmoe_", "matmul_ogs", "matmul_scatter", "moe_gemm", "moe_mxgemm", "moegemm", "moefcgemm", "moeflatmm",
		"moe_wna16", "moe_stage", "_dynbatch", "moe_kernel",
	}},
	{GEMM, []string{
		"gemm", "gemv", "cijk_", "^nvjet", "matmul", "^bmm_", "splitkreduce", "marlin", "machete", "dot_kernel",
		"wvsplitk", "^triton_mm", "^triton_bmm", "scaled_mm",
	}},
	{Norm, []string{
		"layer_norm", "layernorm", "rms_norm", "rmsnorm", "batch_norm", "batchnorm", "group_norm", "groupnorm", "qknorm", "l2norm_fwd",
		"ln_fwd", "ln_bwd", "bn_fw", "bn_bw", "gammabeta", "rowwisemoments",
	}},
	{Softmax, []string{"softmax"}},
	{Sorting, []string{"sort", "topk", "devicescan", "kernel_scan", "prefixsum", "routing", "bitmatrix", "moe_align_block", "samplingfrom"}},
	{Elementwise, []string{
		"rotary", "_rope", "swiglu", "geglu", "act_and_mul", "activationkernel", "gated_act", "silu", "gelu", "dropout", "quant",
		"cvt_fp16_to_fp4", "fp8rowwise", "catarray", "transpose", "nchwtonhwc", "nhwctonchw",
	}},
	{Indexing, []string{"embedding", "index", "indices", "gather", "scatter", "permute_", "slot_mapping", "expandinputrows"}},
	{Reduction, []string{"reduce", "pool", "moe_sum", "nll_loss", "cross_entropy", "classnllcriterion"}},
}

// In a communication library's namespace, a function that is named for moving or
// awaiting data does so between GPUs. Elsewhere those words mean local work, and
// the library's other functions, such as those that quantise, are local too.
var (
	commNamespaces = []string{
		"comm", "moe_comm", "mixed_comm", "deep_ep", "hybrid_ep", "ep", "mori", "pplx", "symmetric_memory", "quickreduce", "ar_fusion",
		"nccl", "rccl", "xccl", "hccl", "uccl", "ccl", "oneccl", "mscclpp", "nvshmem",
	}
	commVerbs = []string{
		"dispatch", "combine", "send", "recv", "push", "pull", "^put", "broadcast", "exchange", "reduce", "gather", "scatter",
		"barrier", "notify", "signal", "wait", "sync", "low_latency", "ipc_", "a2a",
	}
	localStages = []string{"layout", "epilogue"} // of a dispatch or a combine
)

// launchers run whatever their template argument is, so their own name says nothing.
var launchers = []string{"kernel", "kernel2", "device_kernel", "kentry", "trampoline_kernel", "kernel_func", "multi_tensor_apply_kernel"}

var opRules = []nameRule{
	{Convolution, []string{"convolution", "^aten::conv"}},
	{Attention, []string{"attention", "flash_attn"}},
	{MoE, []string{"moe_forward", "fused_experts", "fused_moe", "fmoe", "moe_stage", "moe_mm", "moe_wna16", "moe_cktile"}},
	{GEMM, []string{"^aten::mm", "^aten::addmm", "^aten::bmm", "^aten::baddbmm", "^aten::addmv", "^aten::mv", "scaled_mm", "grouped_mm", "gemm"}},
	{Norm, []string{"layer_norm", "rms_norm", "batch_norm", "group_norm"}},
	{Softmax, []string{"softmax"}},
	{Optimizer, []string{"^aten::_fused_adam", "^aten::_fused_sgd"}},
	{Sorting, []string{"^aten::sort", "^aten::topk"}},
}

var (
	kernelTable = sync.OnceValue(func() *ruleTable { return newRuleTable(kernelRules) })
	opTable     = sync.OnceValue(func() *ruleTable { return newRuleTable(opRules) })
)

// classOfKernel goes by the function's own name, and failing that by the types
// that it takes. A namespace never decides: deep_gemm:: also holds transposes.
func classOfKernel(name string) Class {
	s := parseSymbol(name)
	if slices.Contains(launchers, s.function) {
		// Below the library's own, the namespaces of the type name the algorithm,
		// as in xmma_cudnn::implicit_gemm::fprop::Kernel_traits.
		class := kernelTable().classOf(unqualified(strings.Join(s.namespaces, "::")+"::"+s.function+s.arguments, 1))
		if class == OtherCompute && s.function == "multi_tensor_apply_kernel" {
			return Elementwise
		}
		return class
	}
	if s.movesDataBetweenGPUs() {
		return Communication
	}
	if s.function == "marlin" && slices.ContainsFunc(s.namespaces, func(name string) bool { return strings.Contains(name, "moe") }) {
		return MoE // the dense kernel has the same name
	}
	if class := kernelTable().classOf(s.function); class != OtherCompute {
		return class
	}
	return kernelTable().classOf(unqualified(s.arguments, math.MaxInt))
}

func (s symbol) movesDataBetweenGPUs() bool {
	return slices.ContainsFunc(s.namespaces, func(name string) bool { return slices.Contains(commNamespaces, name) }) &&
		hasWord(s.function, commVerbs) && !hasWord(s.function, localStages)
}

// classOfOp ignores any namespace but aten's, whose names are known exactly.
func classOfOp(name string) Class {
	if !strings.HasPrefix(name, "aten::") {
		name = name[strings.LastIndex(name, ":")+1:]
	}
	return opTable().classOf(strings.ToLower(name))
}
