/* Element ops that compare, and that work on truth values and bits. None has a derivative. */
#include "prims/element/element.h"

static V el_equal(Args x) { return v_equal(x.a, x.b); }
ELEMENT(equal, CHEAP, .predicate = true, .on_complex = bz_complex_equal);

static V el_not_equal(Args x) { return v_not(v_equal(x.a, x.b)); }
ELEMENT(not_equal, CHEAP, .predicate = true, .on_complex = bz_complex_not_equal);

static V el_less(Args x) { return v_less(x.a, x.b); }
ELEMENT(less, CHEAP, .predicate = true, .on_complex = bz_complex_less);

static V el_less_equal(Args x) { return v_less_equal(x.a, x.b); }
ELEMENT(less_equal, CHEAP, .predicate = true, .on_complex = bz_complex_less_equal);

static V el_logical_not(Args x) { return v_not(x.a); }
ELEMENT(logical_not, CHEAP, .promote = TO_BOOL);

static V el_logical_and(Args x) { return v_and(x.a, x.b); }
ELEMENT(logical_and, CHEAP, .promote = TO_BOOL);

static V el_logical_or(Args x) { return v_or(x.a, x.b); }
ELEMENT(logical_or, CHEAP, .promote = TO_BOOL);

static V el_bitwise_invert(Args x) { return v_not(x.a); }
ELEMENT(bitwise_invert, CHEAP, .promote = INTEGERS);

static V el_bitwise_and(Args x) { return v_and(x.a, x.b); }
ELEMENT(bitwise_and, CHEAP, .promote = INTEGERS);

static V el_bitwise_or(Args x) { return v_or(x.a, x.b); }
ELEMENT(bitwise_or, CHEAP, .promote = INTEGERS);

static V el_bitwise_xor(Args x) { return v_xor(x.a, x.b); }
ELEMENT(bitwise_xor, CHEAP, .promote = INTEGERS);

static V el_left_shift(Args x) { return v_binary(IR_SHL, x.a, x.b); }
ELEMENT(left_shift, CHEAP, .promote = INTEGERS_NOT_BOOL);

static V el_right_shift(Args x) { return v_binary(IR_SHR, x.a, x.b); }
ELEMENT(right_shift, CHEAP, .promote = INTEGERS_NOT_BOOL);
