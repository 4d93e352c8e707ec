/* What the layer does about each OpenCL call: CALL(function, action, detail). */
#ifndef LEAKLOOP_METERS_OPENCL_CALLS_H
#define LEAKLOOP_METERS_OPENCL_CALLS_H

typedef enum action {
    PASSES,          /* holds nothing for the program, but may allocate or start threads */
    CREATES,         /* returns an object; the detail is its kind */
    CREATES_MEMORY,  /* likewise */
    CREATES_SEVERAL, /* likewise, but into an array */
    RETAINS, /* the detail is the kind, if the handle may be one that the program has let go */
    RELEASES,
    ENQUEUES, /* the detail is the place of its event among the arguments, after the wait list */
    MAPS,     /* likewise, but it returns a pointer */
    /* Each of the rest is a case of its own. */
    CREATES_USER_EVENT,
    SETS_USER_EVENT,
    SETS_EVENT_CALLBACK,
    SETS_DESTRUCTOR,
    ALLOCATES_SVM,
    FREES_SVM,
    ENQUEUES_SVM_FREE,
    UNMAPS,
    ENQUEUES_WAIT,
    ENQUEUES_MARKER,
} action;

/* clang-format off */
#define OPENCL_CALLS(CALL) \
    CALL(clGetDeviceIDs, PASSES, 0) \
    CALL(clGetDeviceInfo, PASSES, 0) \
    CALL(clCreateSubDevices, CREATES_SEVERAL, OBJECT_DEVICE) \
    CALL(clReleaseDevice, RELEASES, 0) \
    CALL(clGetSupportedImageFormats, PASSES, 0) \
    CALL(clBuildProgram, PASSES, 0) \
    CALL(clCompileProgram, PASSES, 0) \
    CALL(clUnloadPlatformCompiler, PASSES, 0) \
    CALL(clGetProgramInfo, PASSES, 0) \
    CALL(clGetProgramBuildInfo, PASSES, 0) \
    CALL(clGetKernelWorkGroupInfo, PASSES, 0) \
    CALL(clSetKernelArg, PASSES, 0) \
    CALL(clSetKernelArgSVMPointer, PASSES, 0) \
    CALL(clSetKernelExecInfo, PASSES, 0) \
    CALL(clWaitForEvents, PASSES, 0) \
    CALL(clFlush, PASSES, 0) \
    CALL(clFinish, PASSES, 0) \
    CALL(clEnqueueBarrier, PASSES, 0) \
    CALL(clCreateContext, CREATES, OBJECT_CONTEXT) \
    CALL(clCreateContextFromType, CREATES, OBJECT_CONTEXT) \
    CALL(clCreateCommandQueue, CREATES, OBJECT_QUEUE) \
    CALL(clCreateCommandQueueWithProperties, CREATES, OBJECT_QUEUE) \
    CALL(clCreateSampler, CREATES, OBJECT_SAMPLER) \
    CALL(clCreateSamplerWithProperties, CREATES, OBJECT_SAMPLER) \
    CALL(clCreateProgramWithSource, CREATES, OBJECT_PROGRAM) \
    CALL(clCreateProgramWithBinary, CREATES, OBJECT_PROGRAM) \
    CALL(clCreateProgramWithBuiltInKernels, CREATES, OBJECT_PROGRAM) \
    CALL(clCreateProgramWithIL, CREATES, OBJECT_PROGRAM) \
    CALL(clLinkProgram, CREATES, OBJECT_PROGRAM) \
    CALL(clCreateKernel, CREATES, OBJECT_KERNEL) \
    CALL(clCloneKernel, CREATES, OBJECT_KERNEL) \
    CALL(clCreateBuffer, CREATES_MEMORY, OBJECT_BUFFER) \
    CALL(clCreateBufferWithProperties, CREATES_MEMORY, OBJECT_BUFFER) \
    CALL(clCreateSubBuffer, CREATES_MEMORY, OBJECT_BUFFER) \
    CALL(clCreatePipe, CREATES_MEMORY, OBJECT_BUFFER) \
    CALL(clCreateFromGLBuffer, CREATES_MEMORY, OBJECT_BUFFER) \
    CALL(clCreateImage, CREATES_MEMORY, OBJECT_IMAGE) \
    CALL(clCreateImage2D, CREATES_MEMORY, OBJECT_IMAGE) \
    CALL(clCreateImage3D, CREATES_MEMORY, OBJECT_IMAGE) \
    CALL(clCreateImageWithProperties, CREATES_MEMORY, OBJECT_IMAGE) \
    CALL(clCreateFromGLTexture, CREATES_MEMORY, OBJECT_IMAGE) \
    CALL(clCreateFromGLRenderbuffer, CREATES_MEMORY, OBJECT_IMAGE) \
    CALL(clRetainContext, RETAINS, OBJECT_CONTEXT) \
    CALL(clRetainCommandQueue, RETAINS, OBJECT_QUEUE) \
    CALL(clRetainSampler, RETAINS, OBJECT_SAMPLER) \
    CALL(clRetainProgram, RETAINS, OBJECT_PROGRAM) \
    CALL(clRetainKernel, RETAINS, OBJECT_KERNEL) \
    CALL(clRetainMemObject, RETAINS, OBJECT_KINDS) \
    CALL(clRetainDevice, RETAINS, OBJECT_KINDS) \
    CALL(clRetainEvent, RETAINS, OBJECT_EVENT) \
    CALL(clReleaseContext, RELEASES, 0) \
    CALL(clReleaseCommandQueue, RELEASES, 0) \
    CALL(clReleaseSampler, RELEASES, 0) \
    CALL(clReleaseProgram, RELEASES, 0) \
    CALL(clReleaseKernel, RELEASES, 0) \
    CALL(clReleaseMemObject, RELEASES, 0) \
    CALL(clReleaseEvent, RELEASES, 0) \
    CALL(clEnqueueReadBuffer, ENQUEUES, 8) \
    CALL(clEnqueueWriteBuffer, ENQUEUES, 8) \
    CALL(clEnqueueCopyBuffer, ENQUEUES, 8) \
    CALL(clEnqueueFillBuffer, ENQUEUES, 8) \
    CALL(clEnqueueReadBufferRect, ENQUEUES, 13) \
    CALL(clEnqueueWriteBufferRect, ENQUEUES, 13) \
    CALL(clEnqueueCopyBufferRect, ENQUEUES, 12) \
    CALL(clEnqueueReadImage, ENQUEUES, 10) \
    CALL(clEnqueueWriteImage, ENQUEUES, 10) \
    CALL(clEnqueueCopyImage, ENQUEUES, 8) \
    CALL(clEnqueueFillImage, ENQUEUES, 7) \
    CALL(clEnqueueCopyImageToBuffer, ENQUEUES, 8) \
    CALL(clEnqueueCopyBufferToImage, ENQUEUES, 8) \
    CALL(clEnqueueUnmapMemObject, UNMAPS, 5) \
    CALL(clEnqueueMigrateMemObjects, ENQUEUES, 6) \
    CALL(clEnqueueNDRangeKernel, ENQUEUES, 8) \
    CALL(clEnqueueTask, ENQUEUES, 4) \
    CALL(clEnqueueNativeKernel, ENQUEUES, 9) \
    CALL(clEnqueueMarkerWithWaitList, ENQUEUES, 3) \
    CALL(clEnqueueBarrierWithWaitList, ENQUEUES, 3) \
    CALL(clEnqueueSVMMemcpy, ENQUEUES, 7) \
    CALL(clEnqueueSVMMemFill, ENQUEUES, 7) \
    CALL(clEnqueueSVMMap, ENQUEUES, 7) \
    CALL(clEnqueueSVMUnmap, ENQUEUES, 4) \
    CALL(clEnqueueSVMMigrateMem, ENQUEUES, 7) \
    CALL(clEnqueueAcquireGLObjects, ENQUEUES, 5) \
    CALL(clEnqueueReleaseGLObjects, ENQUEUES, 5) \
    CALL(clEnqueueMapBuffer, MAPS, 8) \
    CALL(clEnqueueMapImage, MAPS, 10) \
    CALL(clEnqueueSVMFree, ENQUEUES_SVM_FREE, 7) \
    CALL(clEnqueueMarker, ENQUEUES_MARKER, 1) \
    CALL(clEnqueueWaitForEvents, ENQUEUES_WAIT, 0) \
    CALL(clCreateKernelsInProgram, CREATES_SEVERAL, OBJECT_KERNEL) \
    CALL(clCreateUserEvent, CREATES_USER_EVENT, 0) \
    CALL(clSetUserEventStatus, SETS_USER_EVENT, 0) \
    CALL(clSetEventCallback, SETS_EVENT_CALLBACK, 0) \
    CALL(clSetMemObjectDestructorCallback, SETS_DESTRUCTOR, 0) \
    CALL(clSetContextDestructorCallback, SETS_DESTRUCTOR, 0) \
    CALL(clSetProgramReleaseCallback, SETS_DESTRUCTOR, 0) \
    CALL(clSVMAlloc, ALLOCATES_SVM, 0) \
    CALL(clSVMFree, FREES_SVM, 0)
/* clang-format on */

#endif
