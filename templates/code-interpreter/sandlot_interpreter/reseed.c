// A Node.js addon that reseeds OpenSSL's generator each time it is loaded. JavaScript cannot,
// and clones of one process would make the same keys.

void RAND_seed(const void* bytes, int count);

void* napi_register_module_v1(void* environment, void* exports) {
  // The entropy itself comes from the kernel.
  RAND_seed(&environment, sizeof environment);
  return exports;
}
