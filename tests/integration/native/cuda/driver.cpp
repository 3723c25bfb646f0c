// Stands in for both libcuda and libnvrtc. It compiles with g++ and shim.h, and runs a block's
// threads as coroutines, one warp at a time from barrier to barrier. The variables SHIM_GPU, SHIM_DRIVER
// and SHIM_NVRTC give it another architecture than 80, and other versions than 12000.

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

namespace {

enum Pause { SHUFFLE, BARRIER, DONE };

// A context starts a thread. Jumps do the rest, since swapping contexts takes a system call each time.
using Place = void *[5];

[[gnu::noinline]] void jump(Place to) { __builtin_longjmp(to, 1); }

struct Thread {
  ucontext_t context;
  Place place;
  bool has_begun;
  Pause pause;
  float offered;
  char stack[1 << 17];
};

const unsigned WARP = 32, MAX_THREADS = 1024;
Thread threads[MAX_THREADS];
Place scheduler;
unsigned block_size, current;
// The threads in a row of a block, and the blocks in a row of the grid.
unsigned block_width = -1, grid_width = -1;
void (*thread_body)(void **);
void **thread_arguments;

void fail(const char *fault) {
  fprintf(stderr, "CUDA shim: %s\n", fault);
  abort();
}

struct Compilation {
  std::string source, library, log;
};

int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }
const int GPU = setting("SHIM_GPU", 80), DRIVER = setting("SHIM_DRIVER", 12000), NVRTC = setting("SHIM_NVRTC", 12000);

std::map<void *, std::pair<char *, size_t>> allocations;

}  // namespace

extern "C" {

struct { unsigned x, y; } threadIdx, blockIdx;
alignas(16) char shim_dynamic_shared[64 << 10];
static int allowed_shared = 48 << 10;

static void wait_for(Pause pause) {
  threads[current].pause = pause;
  if (!__builtin_setjmp(threads[current].place)) jump(scheduler);
}

static void resume(Thread &thread) {
  if (__builtin_setjmp(scheduler)) return;
  if (thread.has_begun) jump(thread.place);
  thread.has_begun = true;
  setcontext(&thread.context);
}

void __syncthreads() { wait_for(BARRIER); }

float shim_shuffle(float value, unsigned from_lane) {
  unsigned from = current / WARP * WARP + from_lane;
  if (from_lane >= WARP || from >= block_size) fail("a shuffle reads a thread that does not exist");
  threads[current].offered = value;
  wait_for(SHUFFLE);
  value = threads[from].offered;
  wait_for(SHUFFLE);
  return value;
}

static Pause advance_warp(unsigned first) {
  do {
    for (current = first; current < first + WARP && current < block_size; current++) {
      threadIdx = {current % block_width, current / block_width};
      resume(threads[current]);
      if (threads[current].pause != threads[first].pause) fail("the threads of a warp diverge");
    }
  } while (threads[first].pause == SHUFFLE);
  return threads[first].pause;
}

void shim_launch(void (*body)(void **), unsigned blocks, unsigned size, void **arguments) {
  if (size > MAX_THREADS) fail("a block has too many threads");
  thread_body = body, thread_arguments = arguments, block_size = size;
  for (unsigned block = 0; block < blocks; block++) {
    blockIdx = {block % grid_width, block / grid_width};
    for (unsigned at = 0; at < size; at++) {
      threads[at].has_begun = false;
      getcontext(&threads[at].context);
      threads[at].context.uc_stack = {threads[at].stack, 0, sizeof threads[at].stack};
      makecontext(&threads[at].context, [] { thread_body(thread_arguments), wait_for(DONE); }, 0);
    }
    for (Pause pause = BARRIER; pause == BARRIER;) {
      pause = advance_warp(0);
      for (unsigned first = WARP; first < size; first += WARP)
        if (advance_warp(first) != pause) fail("some warps skip a barrier");
    }
  }
}

float from_half(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
unsigned short to_half(float value) { return __builtin_bit_cast(unsigned short, (_Float16)value); }

int nvrtcVersion(int *major, int *minor) { return *major = NVRTC / 1000, *minor = NVRTC % 1000 / 10, 0; }
int nvrtcGetNumSupportedArchs(int *count) { return *count = 3, 0; }
int nvrtcGetSupportedArchs(int *all) { return all[0] = 70, all[1] = 80, all[2] = 90, 0; }
int nvrtcCreateProgram(Compilation **program, const char *source) { return *program = new Compilation{source}, 0; }
int nvrtcDestroyProgram(Compilation **program) { return delete *program, 0; }

int nvrtcCompileProgram(Compilation *program) {
  std::string source = program->source;
  for (size_t at = 0; (at = program->source.find("__global__", at + 1)) != std::string::npos;) {
    at = program->source.find(" void ", at) - 1;
    std::string name = program->source.substr(at + 7, program->source.find('(', at) - at - 7);
    source += "\nextern \"C\" void " + name + "_thread(void **arguments) { shim_poison(); shim_call(" + name + ", arguments); }";
  }
  if (size_t at = source.find("extern __shared__"); at != std::string::npos) {
    source.insert(source.find(';', at), " asm(\"shim_dynamic_shared\")");
    source.replace(at, strlen("extern __shared__"), "extern");
  }
  char library[] = FOLDER "/kernel-XXXXXX";
  close(mkstemp(library));
  program->library = library;
  std::string command = "g++ -w -O1 -fwrapv -fsanitize=alignment,bounds -fsanitize-undefined-trap-on-error -shared -fPIC "
                        "-D__CUDACC_RTC__ -include '" SHIM "' -x c++ - -x none '" FOLDER "/libcuda.so' -o " + program->library;
  FILE *compiler = popen(command.c_str(), "w");
  fputs(source.c_str(), compiler);
  return pclose(compiler) == 0 ? 0 : 6;
}

int nvrtcGetProgramLogSize(Compilation *, size_t *size) { return *size = 1, 0; }
int nvrtcGetProgramLog(Compilation *, char *log) { return *log = 0; }
// An image is a letter for its kind, and then a library's path.
int nvrtcGetCUBINSize(Compilation *program, size_t *size) { return *size = program->library.size() + 2, 0; }
int nvrtcGetCUBIN(Compilation *program, char *cubin) { return !strcpy(cubin, ("C" + program->library).c_str()); }
int nvrtcGetPTXSize(Compilation *program, size_t *size) { return nvrtcGetCUBINSize(program, size); }
int nvrtcGetPTX(Compilation *program, char *ptx) { return !strcpy(ptx, ("P" + program->library).c_str()); }

int cuInit() { return 0; }
int cuDriverGetVersion(int *version) { return *version = DRIVER, 0; }
int cuDeviceGet(int *device) { return *device = 0; }
int cuDeviceGetName(char *name) { return !strcpy(name, "CUDA shim"); }
int cuDeviceGetPCIBusId(char *address) { return !strcpy(address, "0000:3B:00.0"); }
int cuDeviceTotalMem_v2(size_t *bytes) { return *bytes = 1 << 30, 0; }
int cuDevicePrimaryCtxRetain(void **context) { return *context = &scheduler, 0; }
int cuCtxSetCurrent() { return 0; }
int cuGetErrorString(int, const char **text) { return *text = "the shim failed", 0; }

int cuDeviceGetAttribute(int *value, int attribute) {
  std::map<int, int> known = {{1, MAX_THREADS}, {2, MAX_THREADS}, {5, 0x7fffffff}, {8, 48 << 10}, {10, WARP}, {16, 40}, {17, 0},
                              {39, 2048}, {75, GPU / 10}, {76, GPU % 10}, {81, 96 << 10}, {82, 65536}, {106, 32}};
  return *value = known.at(attribute), 0;
}

// It ends within 16 bytes of a page that faults.
int cuMemAlloc_v2(char **memory, size_t bytes) {
  size_t page = 1 << 16, room = (bytes + page - 1) / page * page;
  char *start = (char *)mmap(nullptr, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(start + room, page, PROT_NONE);
  allocations[*memory = start + (room - bytes) / 16 * 16] = {start, room + page};
  return 0;
}

int cuMemFree_v2(void *memory) { return munmap(allocations.at(memory).first, allocations.at(memory).second); }
int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) { return !memcpy(to, from, bytes); }
int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) { return !memcpy(to, from, bytes); }

int cuMemsetD32_v2(unsigned *words, unsigned word, size_t count) {
  while (count--) *words++ = word;
  return 0;
}

// A driver takes machine code of its own major version, and PTX that is no newer than itself.
int cuModuleLoadData(void **module, const char *image) {
  if (*image == 'C' ? NVRTC / 1000 > DRIVER / 1000 : *image != 'P' || NVRTC > DRIVER) return 222;
  *module = dlopen(image + 1, RTLD_NOW);
  unlink(image + 1);
  return *module ? 0 : 200;
}

int cuModuleUnload(void *module) { return dlclose(module); }

int cuModuleGetFunction(void **function, void *module, const char *name) {
  return (*function = dlsym(module, (name + std::string("_thread")).c_str())) ? 0 : 500;
}

int cuModuleGetGlobal_v2(void **address, size_t *bytes, void *module, const char *name) {
  Dl_info info;
  Elf64_Sym *symbol;
  if (!(*address = dlsym(module, name)) || !dladdr1(*address, &info, (void **)&symbol, RTLD_DL_SYMENT)) return 500;
  return *bytes = symbol->st_size, 0;
}

int cuFuncSetAttribute(void *, int, int bytes) { return bytes > (int)sizeof shim_dynamic_shared || (allowed_shared = bytes, 0); }

int cuLaunchKernel(void (*body)(void **), unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned, int shared, void *, void **arguments) {
  if (shared > allowed_shared) return 1;
  memset(shim_dynamic_shared, 0xff, sizeof shim_dynamic_shared);
  block_width = width, grid_width = x, shim_launch(body, x * y * z, width * height, arguments);
  for (size_t at = shared; at < sizeof shim_dynamic_shared; at++)
    if (shim_dynamic_shared[at] != char(0xff)) fail("a block writes past its dynamic shared memory");
  return 0;
}

using Moment = std::chrono::steady_clock::time_point;
int cuEventCreate(Moment **event) { return *event = new Moment, 0; }
int cuEventDestroy_v2(Moment *event) { return delete event, 0; }
int cuEventRecord(Moment *event) { return *event = std::chrono::steady_clock::now(), 0; }
int cuEventSynchronize() { return 0; }

int cuEventElapsedTime(float *milliseconds, Moment *start, Moment *end) {
  return *milliseconds = std::chrono::duration<float, std::milli>(*end - *start).count(), 0;
}
}
