//go:build cgo

#include "library.h"

#include <dlfcn.h>

struct verbs_library verbs_library;

const char *verbs_bind(uintptr_t library) {
#define BIND(result, name, parameters, arguments) verbs_library.name = dlsym((void *)library, #name);
#define REQUIRE(result, name, parameters, arguments) if (!verbs_library.name) return #name;
	REQUIRED_SYMBOLS(BIND) OPTIONAL_SYMBOLS(BIND) REQUIRED_SYMBOLS(REQUIRE)
	return NULL;
}
