// media ROCDECODE_SLOTS
//
// Stands in for rocDecode and rocJPEG: hands over their tables, and calls through them. The slots are
// counted in RocDecodeDispatchTable and RocJpegDispatchTable.
#include <dlfcn.h>

#include <cstdint>

#include "check.h"

struct {
  uint64_t size;
  void *slots_0_to_4[5];
  int (*get_decoder_caps)(void *) = [](void *) { return -5; };
  void *slots_6_to_10[5];
  int (*create_reader)(void **, const char *) = [](void **, const char *) { return 0; };
  void *slots_12_to_14[3];
  int (*destroy_reader)(void *) = [](void *) { return 0; };
} decode;

struct {
  uint64_t size = 8 + 8 * 9;
  void *slots_0_to_2[3];
  int (*create)(int, int, uint64_t *) = [](int, int, uint64_t *handle) { return *handle = 0xabc, 0; };
  void *slots_4_to_6[3];
  int (*decode_batched)(uint64_t, void *, int, void *, void *) = [](auto...) { return 0; };
  void *slot_8;
} jpeg;

static void hand_over(const char *library, void *table) {
  using Register = int (*)(const char *, void *, uint32_t, void **, uint64_t, void *);
  uint64_t id;
  auto take = (Register)dlsym(RTLD_DEFAULT, "rocprofiler_register_library_api_table");
  EXPECT(take);
  take(library, nullptr, 1000, &table, 1, &id);
}

int main(int, char **argv) {
  decode.size = 8 + 8 * strtoul(argv[1], nullptr, 10);
  hand_over("rocdecode", &decode);
  hand_over("rocjpeg", &jpeg);
  void *reader = nullptr;
  uint64_t handle;
  EXPECT(decode.get_decoder_caps(nullptr) == -5);
  OK(decode.create_reader(&reader, "film.h265"));
  OK(decode.destroy_reader(reader));
  OK(jpeg.create(1, 3, &handle));
  OK(jpeg.decode_batched(handle, (void *)8, 0, nullptr, nullptr));
}
