/* The derivatives of the logarithm of the gamma function, which SLEEF and libm lack. */
#pragma once

/* The derivative of log gamma of order `order` + 1, in double precision. NaN at a pole where the two sides differ. */
double bz_polygamma(int order, double x);
