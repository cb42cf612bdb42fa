/* The derivatives of the digamma function, which SLEEF and libm lack. */
#pragma once

/* The derivative of order 1 or more, in double precision. NaN at a pole where the two sides differ. */
double bz_polygamma(int order, double x);
