/* conda-forge's PostgreSQL headers include this, which glibc 2.26 merged into locale.h. */
#include <locale.h>
