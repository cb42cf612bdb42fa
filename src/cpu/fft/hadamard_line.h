/* The Walsh-Hadamard transform of one line, as a template that hadamard.c instantiates for each precision by defining
 * Real and NAMED. */

/* Two rounds of butterflies at once, on four runs of `count` items. */
static inline void NAMED(butterflies)(Real *restrict a, Real *restrict b, Real *restrict c, Real *restrict d,
                                      int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    Real low_sum = a[i] + b[i], low_gap = a[i] - b[i], high_sum = c[i] + d[i], high_gap = c[i] - d[i];
    a[i] = low_sum + high_sum;
    b[i] = low_gap + high_gap;
    c[i] = low_sum - high_sum;
    d[i] = low_gap - high_gap;
  }
}

/* Combines the items that lie `span` apart, and then those twice as far. */
static inline void NAMED(pass)(Real *x, int64_t length, int64_t span) {
  for (Real *end = x + length; x < end; x += 4 * span)
    NAMED(butterflies)(x, x + span, x + 2 * span, x + 3 * span, span);
}

static void NAMED(transform)(Line l) {
  Real *x = (Real *)l.out;
  for (int64_t i = 0; i < l.length; i++) x[i] = ((const Real *)l.in)[i * l.in_step];
  int64_t span = 1;
  if (l.length >= 16) { /* A short span is vectorised only if it is a constant. */
    NAMED(pass)(x, l.length, 1);
    NAMED(pass)(x, l.length, 4);
    span = 16;
  }
  for (; 4 * span <= l.length; span *= 4) NAMED(pass)(x, l.length, span);
  for (int64_t i = 0; i + span < l.length; i++) { /* One round may be left. */
    Real low = x[i], high = x[i + span];
    x[i] = low + high;
    x[i + span] = low - high;
  }
}

#undef Real
#undef NAMED
