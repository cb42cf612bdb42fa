/* The PTX instructions that the interpreter implements. The others are rare, or slow to compile; a kernel that needs
 * one waits for the driver's compiler. */
#include "cuda/interpreter/bytecode.h"

#define ACCESSES(space, letter)                                                                                   \
  {"ld." space ".u8", "r" letter}, {"ld." space ".s8", "r" letter}, {"ld." space ".u16", "r" letter},             \
      {"ld." space ".s16", "r" letter}, {"ld." space ".u32 ld." space ".s32 ld." space ".b32", "r" letter},       \
      {"ld." space ".u64 ld." space ".s64 ld." space ".b64", "d" letter},                                         \
      {"st." space ".u8 st." space ".s8", "-" letter "r"}, {"st." space ".u16 st." space ".s16", "-" letter "r"}, \
      {"st." space ".u32 st." space ".s32 st." space ".b32", "-" letter "r"}, {                                   \
    "st." space ".u64 st." space ".s64 st." space ".b64", "-" letter "d"                                          \
  }

const VmOp bz_vm_ops[] = {
    [VM_EXIT] = {"ret", "-"},
    [VM_JUMP_IF] = {"bra", "-p"},
    [VM_JUMP_UNLESS] = {"bra", "-p"},
    [VM_BARRIER] = {"bar.sync", "-"},
    [VM_MOVE] = {"mov.b64 mov.b32 mov.u32 cvt.u32.u64 cvt.u32.s64 cvt.s32.u64 cvt.s32.s64 cvt.u16.u32", "dd"},

    /* The low half of these results depends only on the operands' low halves, so the 64-bit op serves for 32 bits. */
    {"selp.b64 selp.b32 selp.f32 selp.f64", "dddp"},
    {"add.s64 add.u64 add.s32 add.u32", "ddd"},
    {"sub.s64 sub.u64 sub.s32 sub.u32", "ddd"},
    {"mul.lo.s64 mul.lo.u64 mul.lo.s32 mul.lo.u32", "ddd"},
    {"mad.lo.s64 mad.lo.s32", "dddd"},
    {"neg.s64 neg.s32", "dd"},
    {"and.b64 and.b32 and.pred", "ddd"},
    {"or.b64 or.b32 or.pred", "ddd"},
    {"xor.b64 xor.b32", "ddd"},
    {"not.b64 not.b32", "dd"},
    {"shl.b64 shl.b32", "ddr"},

    {"mul.wide.u32", "drr"},
    {"shr.u32", "rrr"},
    {"shr.s32", "rrr"},
    {"shr.u64", "ddr"},
    {"bfe.u32", "rrrr"},
    {"bfe.s32", "rrrr"},
    {"prmt.b32", "rrrr"},
    {"min.s32", "rrr"},
    {"max.s32", "rrr"},
    {"min.u32", "rrr"},
    {"max.u32", "rrr"},
    {"min.s64", "ddd"},
    {"min.u64", "ddd"},
    {"max.u64", "ddd"},

    {"add.rn.f32", "rrr"},
    {"sub.rn.f32", "rrr"},
    {"mul.rn.f32", "rrr"},
    {"div.rn.f32", "rrr"},
    {"fma.rn.f32", "rrrr"},
    {"fma.rn.bf16x2", "rrrr"},
    {"sqrt.rn.f32", "rr"},
    {"abs.f32", "rr"},
    {"max.NaN.f32", "rrr"},
    {"min.NaN.f32", "rrr"},
    {"add.rn.f64", "ddd"},
    {"sub.rn.f64", "ddd"},
    {"mul.rn.f64", "ddd"},
    {"fma.rn.f64", "dddd"},

    {"setp.eq.b32 setp.eq.s32 setp.eq.u32", "prr"},
    {"setp.ne.b32 setp.ne.s32 setp.ne.u32", "prr"},
    {"setp.eq.b64 setp.eq.s64 setp.eq.u64", "pdd"},
    {"setp.ne.b64 setp.ne.s64 setp.ne.u64", "pdd"},
    {"setp.eq.f32", "prr"},
    {"setp.nan.f32", "prr"},
    {"setp.lt.s32", "prr"},
    {"setp.le.s32", "prr"},
    {"setp.lt.u32", "prr"},
    {"setp.le.u32", "prr"},
    {"setp.lt.s64", "pdd"},
    {"setp.lt.u64", "pdd"},
    {"setp.lt.f32", "prr"},
    {"setp.le.f32", "prr"},
    {"setp.gt.f32", "prr"},

    {"cvt.u64.u32 cvt.s64.u32", "dr"},
    {"cvt.s64.s32 cvt.u64.s32", "dr"},
    {"cvt.u32.u16", "rh"},
    {"cvt.f32.f16", "rh"},
    {"cvt.rn.f16.f32", "hr"},
    {"cvt.rn.bf16x2.f32", "rrr"},
    {"cvt.rn.f32.s32", "rr"},
    {"cvt.rzi.s32.f32", "rr"},
    {"cvt.rmi.f32.f32", "rr"},
    {"cvt.rpi.f32.f32", "rr"},
    {"cvt.rni.f32.f32", "rr"},
    {"cvt.f64.f32", "dr"},
    {"cvt.rn.f32.f64", "rd"},
    {"cvt.rn.f64.s32", "dr"},
    {"cvt.rn.f64.s64", "dd"},

    ACCESSES("global", "g"),
    ACCESSES("shared", "s"),
    {"ld.volatile.global.b32", "rg"},
    {"atom.global.cas.b32", "rgrr"},
    {"red.global.add.f32", "-gr"},
    {"red.global.max.u32", "-gr"},
    {"red.global.min.u64", "-gd"},
    {"shfl.sync.down.b32", "rrrrw"},
};

const int bz_vm_op_count = COUNT(bz_vm_ops);
_Static_assert(COUNT(bz_vm_ops) <= 256, "an op is a byte");
