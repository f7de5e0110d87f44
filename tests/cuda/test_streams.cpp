/* The emulator does queued work as late as CUDA allows. test_emulator.py runs this. */
#include "cuda_runtime.h"

#include <thread>

#define CHECK(fact) emulator::insist(fact, "expected " #fact)

static int *on_device;

static void launch_set(int value)
{
    cudaLaunchConfig_t config = {dim3(1), dim3(32)};
    cudaLaunchKernelEx(
        &config, +[](int *to, int number) { *to = number; }, on_device, value);
}

static void queue_download(int *host)
{
    cudaMemcpyAsync(host, on_device, sizeof *host, cudaMemcpyDeviceToHost, cudaStreamPerThread);
}

static int download()
{
    int value = 0;
    queue_download(&value);
    cudaStreamSynchronize(cudaStreamPerThread);
    return value;
}

static int download_in_another_stream()
{
    int value = 0;
    std::thread([&] { value = download(); }).join();
    return value;
}

static void test_other_streams_see_a_kernel_only_after_a_wait()
{
    launch_set(1);
    cudaStreamSynchronize(cudaStreamPerThread);
    launch_set(2);
    CHECK(cudaStreamQuery(cudaStreamPerThread) == cudaErrorNotReady);
    CHECK(download_in_another_stream() == 1);
    cudaStreamSynchronize(cudaStreamPerThread);
    CHECK(cudaStreamQuery(cudaStreamPerThread) == cudaSuccess);
    CHECK(download_in_another_stream() == 2);
}

static void test_a_pageable_upload_reads_its_source_at_the_wait()
{
    int source = 3;
    cudaMemcpyAsync(on_device, &source, sizeof source, cudaMemcpyHostToDevice, cudaStreamPerThread);
    source = 4;
    CHECK(download() == 4);
}

static void test_an_event_waits_for_no_later_work()
{
    int earlier = 0, later = 0;
    cudaEvent_t event;
    cudaEventCreateWithFlags(&event, 0);
    CHECK(cudaEventQuery(event) == cudaSuccess);
    launch_set(5);
    queue_download(&earlier);
    cudaEventRecord(event, cudaStreamPerThread);
    queue_download(&later);
    CHECK(cudaEventQuery(event) == cudaErrorNotReady && earlier == 0);
    cudaEventSynchronize(event);
    CHECK(earlier == 5 && later == 0);
    std::thread(cudaDeviceSynchronize).join();
    CHECK(later == 5);
    cudaEventDestroy(event);
}

static void test_most_polling_ends_and_some_must_sleep()
{
    int slept = 0;
    for (int value = 0; value < 64; value++) {
        launch_set(value);
        int queries = 0;
        while (queries < 1000 && cudaStreamQuery(cudaStreamPerThread) == cudaErrorNotReady)
            queries++;
        slept += queries == 1000;
        CHECK(queries > 1 && (download_in_another_stream() == value) == (queries < 1000));
        cudaStreamSynchronize(cudaStreamPerThread);
    }
    CHECK(slept == 2);
}

static void test_a_block_is_freed_behind_its_streams_work()
{
    int value = 0;
    launch_set(6);
    queue_download(&value);
    cudaFreeAsync(on_device, cudaStreamPerThread);
    cudaStreamSynchronize(cudaStreamPerThread);
    CHECK(value == 6);
}

/* With any argument, it leaves out a wait on purpose. */
int main(int argc, char **)
{
    cudaMallocFromPoolAsync((void **)&on_device, sizeof *on_device, nullptr, cudaStreamPerThread);
    if (argc > 1)
        std::thread(launch_set, 0).join();
    test_other_streams_see_a_kernel_only_after_a_wait();
    test_a_pageable_upload_reads_its_source_at_the_wait();
    test_an_event_waits_for_no_later_work();
    test_most_polling_ends_and_some_must_sleep();
    test_a_block_is_freed_behind_its_streams_work();
}
