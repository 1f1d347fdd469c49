/* The reference LAPACK beside ours, with integers of either size.
 *
 * For 64 bits, SUFFIXED is a file of macros that add a suffix to each of our names, and to
 * OUR_LAPACKE_XERBLA. Debian's reference has 64-bit integers under the plain names. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tilework_lapack.h>

#ifdef SUFFIXED
#include SUFFIXED
typedef int64_t integer;
#define REFERENCE "liblapacke64.so.3"
#else
typedef int32_t integer;
#define REFERENCE "liblapacke.so.3"
#endif

#define THEIRS(name) ((__typeof__(&name))in_reference(#name))

static void *reference;

static void *in_reference(const char *ours) {
    char name[64], *suffix = strstr(strcpy(name, ours), "64");
    if (suffix) suffix[-(suffix[-1] == '_' && name[0] == 'L')] = 0;
    return dlsym(reference, name);
}
