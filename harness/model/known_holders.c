#include "model/known_holders.h"

#define ONEDNN "oneDNN's cache of 1,024 kernels"
#define CUDNN "cuDNN's plans for each shape"
#define CUBLAS "cuBLASLt's cache of 8,192 shapes"
#define FLIGHT_RECORDER "PyTorch's flight recorder of its latest collectives"

const known_holder known_holders[] = {
    {KNOWN_DEQUE, "collections", .name = "deque"},
    {KNOWN_LRU_CACHE, "functools", .name = "_lru_cache_wrapper"},
    {KNOWN_BOUNDED_CLASS, "queue", "Queue", .bound = "maxsize", .items = "queue"},
    {KNOWN_BOUNDED_CLASS, "asyncio.queues", "Queue", .bound = "_maxsize", .items = "_queue"},
    {KNOWN_BOUNDED_CLASS, "cachetools", "Cache", .bound = "_Cache__maxsize",
     .items = "_Cache__data", .private = "Cache__"},

    /* torch/optim/optimizer.py makes a parameter's state at its first gradient. */
    {KNOWN_OPTIMIZER, "torch.optim.optimizer", "Optimizer",
     "an optimizer's state and gradients for parameters that were there from the start",
     .bound = "param_groups", .items = "state"},

    /* Hypothesis 6.179 keeps 7 KB for each call of a test, in internal/conjecture/data.py. */
    {KNOWN_PACKAGE, "hypothesis", .words = "what Hypothesis keeps, which is not under test"},

    /* ATen/native/cudnn/Conv_v8.cpp keeps 10,000 plans for each thread, and MHA.cpp a graph for
     * each shape of attention. A program that calls cuDNN itself may well forget a descriptor. */
    {KNOWN_NATIVE_CALL, "libcudnn", .words = CUDNN, .caller = "libtorch_cuda.so"},
    {KNOWN_NATIVE_ENTRIES, "libtorch_cuda.so", "cudnn_frontend::", .words = CUDNN},
    {KNOWN_NATIVE_ENTRIES, "libtorch_cuda.so", "at::native::run_single_conv", .words = CUDNN},
    {KNOWN_NATIVE_ENTRIES, "libtorch_cuda.so", "at::native::run_cudnn_SDP", .words = CUDNN},
    {KNOWN_NATIVE_ENTRIES, "libtorch_cuda.so", "at::native::MHAGraphCache", .words = CUDNN},
    /* cublasLtHeuristicsCacheGetCapacity() gives the bound. None of these calls makes a handle. */
    {KNOWN_NATIVE_CALL, "libcublasLt.so", .words = CUBLAS, .caller = "libtorch_cuda.so"},
    {KNOWN_NATIVE_CALL, "libcublasLt.so", "AlgoGetHeuristic", .words = CUBLAS},
    {KNOWN_NATIVE_CALL, "libcublas.so", "gemm", .words = CUBLAS},
    {KNOWN_NATIVE_CALL, "libcublas.so", "Gemm", .words = CUBLAS},
    /* torch/csrc/distributed/c10d/FlightRecorder.hpp has a ring, by default of 2,000. */
    {KNOWN_NATIVE_CALL, "libtorch_", "c10d::FlightRecorder", .words = FLIGHT_RECORDER},
    {KNOWN_NATIVE_CALL, "libtorch_", "c10d::NCCLTraceBuffer", .words = FLIGHT_RECORDER},

    /* oneDNN, behind PyTorch's convolutions on the CPU, keeps a kernel for each shape. */
    {KNOWN_NATIVE_VARIABLE, "libtorch_cpu.so", "dnnl::impl::global_primitive_cache",
     .words = ONEDNN},
    {KNOWN_NATIVE_VARIABLE, "libtorch_cpu.so", "dnnl::impl::kernel_cache", .words = ONEDNN},
    {KNOWN_NATIVE_VARIABLE, "libtorch_cpu.so", "ideep::utils::computation_cache", .words = ONEDNN},
    {KNOWN_NATIVE_VARIABLE, "libtorch_cpu.so", "mkldnn::utils::computation_cache", .words = ONEDNN},
    {KNOWN_NATIVE_VARIABLE, "libdnnl.so", "dnnl::impl::global_primitive_cache", .words = ONEDNN},
    {KNOWN_NATIVE_VARIABLE, "libdnnl.so", "dnnl::impl::kernel_cache", .words = ONEDNN},
    /* TensorFlow 2.22 has such a cache for each thread of its pool, in core/util/mkl_util.h. */
    {KNOWN_NATIVE_ENTRIES, "libtensorflow_cc.so", "dnnl", .words = ONEDNN},
    {KNOWN_NATIVE_ENTRIES, "libtensorflow_cc.so", "tensorflow::Mkl", .words = ONEDNN},

    /* JAX 0.10.2's stops growing near 4,000 calls. A step that is traced anew fills it too, and
     * that is the user's to mend. */
    {KNOWN_NATIVE_ENTRIES, "libjax_common.so", "::PjitFunction::Call(", "JAX's dispatch cache",
     .unless = "/jax/_src/interpreters/partial_eval.py"},

    /* gmock-spec-builders.h keeps each EXPECT_CALL and ON_CALL until the mock goes. They lead back
     * to their mock, so they are no excuse while the mocks themselves grow in number. */
    {KNOWN_FRAMEWORK_RECORDS, "testing::internal::FunctionMocker<", "::AddNew",
     "the expectations of a mock that outlives the step", .unless = "testing::Mock::Register"},
    /* Reporters keep what they will write at the end: gtest.cc each SUCCEED(), Catch2's for JUnit
     * each assertion, and doctest's for JUnit the name of each subcase that is entered. */
    {KNOWN_FRAMEWORK_RECORDS, "testing::", "::AddTestPartResult(", .words = "GoogleTest's results"},
    {KNOWN_FRAMEWORK_RECORDS, "Catch::", "::assertionEnded(", .words = "a reporter of Catch2"},
    {KNOWN_FRAMEWORK_RECORDS, "doctest::", "::subcase_start(", .words = "a reporter of doctest"},

    {KNOWN_COMPILER, "/jax/:/jaxlib/",
     "/jax/_src/compiler.py:/jax/_src/interpreters/partial_eval.py", "JAX",
     .cure = "the step recompiles: make each jitted function once, outside it, and keep shapes and "
             "static arguments the same. JAX_EXPLAIN_CACHE_MISSES=1 says what changes"},
    {KNOWN_COMPILER, "/torch/_dynamo/:/torch/_inductor/:/torch/_functorch/:/torch/fx/",
     "/torch/_dynamo/convert_frame.py", "torch.compile",
     .cure = "the step recompiles: call torch.compile once, outside it, and keep shapes and Python "
             "constants the same. TORCH_LOGS=recompiles says what changes"},

    /* torchmetrics/metric.py appends each batch to those of its states that are lists. */
    {KNOWN_STORE, "torchmetrics.metric", "Metric",
     .cure = "this metric stores every batch: call its reset() when the value has been computed"},
    /* matplotlib/_pylab_helpers.py has every figure that pyplot has made, until it is closed. */
    {KNOWN_STORE, "matplotlib._pylab_helpers", "Gcf",
     .cure = "pyplot keeps every figure: call plt.close(figure) when it has been saved or shown"},
    /* pyadjoint/tape.py has a block for each operation since the tape was last cleared. */
    {KNOWN_STORE, "pyadjoint.tape", "Tape",
     .cure = "reset the tape in each step, with get_working_tape().clear_tape()"},

    {KNOWN_LAZY_ARRAY, "mlx.core", "array", .cure = "evaluate it in each step, with mx.eval()"},
    {KNOWN_LAZY_ARRAY, "tinygrad.tensor", "Tensor",
     .cure = "evaluate it in each step, with its realize()"},

    {KNOWN_NATIVE_GRAPH,
     "torch::autograd::", .cure = "detach() it, or update it under a torch::NoGradGuard"},
    {KNOWN_NATIVE_GRAPH, "autodiff::detail::",
     .cure = "a var keeps the expression that made it: compute this from autodiff::val() of each"},
    /* adept/Stack.h records each statement until the next recording begins. */
    {KNOWN_NATIVE_TAPE, "adept::", .cure = "reset the tape in each step, with new_recording()"},

    /* It starts one more, up to max_workers, whenever all are busy; see _leakloop_threads.py. */
    {KNOWN_THREAD_POOL, "/concurrent/futures/thread.py", .name = "_add_thread"},
    /* glibc's elf/dl-tls.c. It goes with its thread, which is counted if it should be. */
    {KNOWN_THREAD_STORAGE, "ld-linux", .name = "tls_get_addr"},

    /* An array's shape is as good as a declared bound: a replay buffer is one. */
    {KNOWN_NATIVE_ARRAYS, .owner = "_multiarray_umath"},
    {KNOWN_NATIVE_ARRAYS, .owner = "libc10.so"},
    /* driver/others/memory.c maps one more buffer, of a fixed number, when more calls overlap. */
    {KNOWN_NATIVE_MAPPINGS, .owner = "openblas"},
};

const size_t known_holder_count = sizeof known_holders / sizeof *known_holders;
