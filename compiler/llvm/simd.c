#include "compiler/llvm/simd.h"

#include <string.h>

static bool has_avx2(const struct emit *e) {
    return e->level == LEVEL_AVX2 || e->level == LEVEL_AVX512;
}

static value half_of(const struct emit *e, value v, int half) {
    return slice(e, v, half * lanes_of(v) / 2, lanes_of(v) / 2);
}

static value in_halves(const struct emit *e, const char *name, value a, value b) {
    value halves[2];
    for (int h = 0; h < 2; h++)
        halves[h] = intrinsic2(e, name, half_of(e, a, h), half_of(e, b, h));
    return join(e, halves, 2);
}

static value on_x86(const struct emit *e, const char *sse, const char *avx2, value a, value b) {
    return has_avx2(e) ? intrinsic2(e, avx2, a, b) : in_halves(e, sse, a, b);
}

value simd_pick_bytes(const struct emit *e, value bytes, value indexes) {
    if (e->level == LEVEL_NEON)
        return in_halves(e, "llvm.aarch64.neon.tbl1", bytes, binary_by(e, LLVMAnd, indexes, 15));
    return on_x86(e, "llvm.x86.ssse3.pshuf.b.128", "llvm.x86.avx2.pshuf.b", bytes, indexes);
}

value simd_picks(const struct emit *e, const int picks[SIMD_BYTES]) {
    value indexes[SIMD_BYTES];
    for (int i = 0; i < SIMD_BYTES; i++)
        indexes[i] = constant(int_type(e, 8, 0), picks[i]);
    return simd_opaque(e, LLVMConstVector(indexes, SIMD_BYTES));
}

value simd_arrange_by(const struct emit *e, value bytes, value picks) {
    if (e->level == LEVEL_NEON)
        return in_halves(e, "llvm.aarch64.neon.tbl1", recast(e, bytes, 8), picks);
    return simd_pick_bytes(e, recast(e, bytes, 8), picks);
}

value simd_arrange(const struct emit *e, value bytes, const int picks[SIMD_BYTES]) {
    return simd_arrange_by(e, bytes, simd_picks(e, picks));
}

value simd_zip(const struct emit *e, value a, value b, bool upper) {
    int lanes = lanes_of(a), half = lanes / 2, picks[SIMD_BYTES];
    for (int i = 0; i < lanes; i++)
        picks[i] = i / half * half + upper * half / 2 + i % half / 2 + i % 2 * lanes;
    return shuffle(e, a, b, picks, lanes);
}

static value pack_within(const struct emit *e, value a, value b, int lo, int hi) {
    value parts[4];
    for (int i = 0; i < 4; i++) {
        value v = half_of(e, i % 2 ? b : a, i / 2);
        v = intrinsic2(e, "llvm.smax", v, constant(LLVMTypeOf(v), lo));
        v = intrinsic2(e, "llvm.smin", v, constant(LLVMTypeOf(v), hi));
        parts[i] = resize(e, v, bits_of(a) / 2, false);
    }
    return join(e, parts, 4);
}

value simd_pack(const struct emit *e, value a, value b) {
    bool words = bits_of(a) == 16;
    if (e->level != LEVEL_NEON)
        return words ? on_x86(e, "llvm.x86.sse2.packuswb.128", "llvm.x86.avx2.packuswb", a, b)
                     : on_x86(e, "llvm.x86.sse2.packssdw.128", "llvm.x86.avx2.packssdw", a, b);
    return words ? pack_within(e, a, b, 0, UINT8_MAX) : pack_within(e, a, b, INT16_MIN, INT16_MAX);
}

value simd_pack_unsigned(const struct emit *e, value a, value b) {
    return e->level == LEVEL_NEON
               ? pack_within(e, a, b, 0, UINT16_MAX)
               : on_x86(e, "llvm.x86.sse41.packusdw", "llvm.x86.avx2.packusdw", a, b);
}

/* LLVM would mask each lane first, not knowing that it fits. */
value simd_narrow(const struct emit *e, value v, int bits, int64_t lo, int64_t hi) {
    int lanes = lanes_of(v), from = bits_of(v);
    bool packs = e->level == LEVEL_AVX2 || e->level == LEVEL_SSE42;
    if (packs && from == 32 && bits == 8 && lo >= 0 && lanes && lanes % 32 == 0) {
        value parts[2];
        for (int i = 0; i < lanes; i += 32) {
            value words[2];
            for (int k = 0; k < 2; k++)
                words[k] = simd_pack(e, slice(e, v, i + 16 * k, 8), slice(e, v, i + 16 * k + 8, 8));
            value quads = recast(e, simd_pack(e, words[0], words[1]), 32);
            parts[i / 32] =
                recast(e, shuffle(e, quads, NULL, (int[]){ 0, 4, 1, 5, 2, 6, 3, 7 }, 8), 8);
        }
        return join(e, parts, lanes / 32);
    }
    int pair = 2 * 8 * SIMD_BYTES / from;
    if (!packs || from == 64 || (from == 16 && lo < 0) || !lanes || lanes % pair)
        return resize(e, v, bits, false);
    value parts[4];
    for (int i = 0; i < lanes; i += pair) {
        value a = slice(e, v, i, pair / 2), b = slice(e, v, i + pair / 2, pair / 2);
        value packed = hi <= INT16_MAX ? simd_pack(e, a, b) : simd_pack_unsigned(e, a, b);
        parts[i / pair] =
            recast(e, shuffle(e, recast(e, packed, 64), NULL, (int[]){ 0, 2, 1, 3 }, 4), from / 2);
    }
    return resize(e, join(e, parts, lanes / pair), bits, false);
}

value simd_dot_pairs(const struct emit *e, value a, value b) {
    if (e->level != LEVEL_NEON)
        return on_x86(e, "llvm.x86.sse2.pmadd.wd", "llvm.x86.avx2.pmadd.wd", a, b);
    value products = binary(e, LLVMMul, resize(e, a, 32, true), resize(e, b, 32, true));
    return in_halves(e, "llvm.aarch64.neon.addp",
                     shuffle(e, products, NULL, (int[]){ 0, 1, 2, 3, 8, 9, 10, 11 }, 8),
                     shuffle(e, products, NULL, (int[]){ 4, 5, 6, 7, 12, 13, 14, 15 }, 8));
}

value simd_dot_bytes(const struct emit *e, value pairs, value weights) {
    if (e->level != LEVEL_NEON)
        return on_x86(e, "llvm.x86.ssse3.pmadd.ub.sw.128", "llvm.x86.avx2.pmadd.ub.sw",
                      recast(e, pairs, 8), recast(e, weights, 8));
    value low = binary_by(e, LLVMAShr, binary_by(e, LLVMShl, weights, 8), 8);
    return binary(
        e, LLVMAdd, binary(e, LLVMMul, binary_by(e, LLVMAnd, pairs, 255), low),
        binary(e, LLVMMul, binary_by(e, LLVMLShr, pairs, 8), binary_by(e, LLVMAShr, weights, 8)));
}

value simd_weigh_bytes(const struct emit *e, value pairs, int low, int high) {
    return simd_dot_bytes(e, pairs, constant(LLVMTypeOf(pairs), (low & 255) | (high & 255) << 8));
}

value simd_multiply_high(const struct emit *e, value a, value b) {
    int lanes = lanes_of(a), native = has_avx2(e) ? 16 : 8;
    if (e->level == LEVEL_NEON || !lanes || lanes % native ||
        (e->level == LEVEL_AVX512 && lanes > native)) {
        value product = binary(e, LLVMMul, resize(e, a, 32, false), resize(e, b, 32, false));
        return resize(e, binary_by(e, LLVMLShr, product, 16), 16, false);
    }
    value parts[8];
    for (int i = 0; i < lanes / native; i++)
        parts[i] = intrinsic2(e, has_avx2(e) ? "llvm.x86.avx2.pmulhu.w" : "llvm.x86.sse2.pmulhu.w",
                              slice(e, a, i * native, native),
                              slice(e, splat(e, b, lanes), i * native, native));
    return join(e, parts, lanes / native);
}

value simd_drop_fourths(const struct emit *e, value bytes) {
    int picks[SIMD_BYTES];
    for (int i = 0; i < SIMD_BYTES; i++)
        picks[i] = i % SIMD_HALF < 12 ? i % SIMD_HALF / 3 * 4 + i % SIMD_HALF % 3 : -1;
    return simd_arrange(e, bytes, picks);
}

void simd_store_triples(const struct emit *e, value bytes, value pointer, bool last) {
    store(e, half_of(e, bytes, 0), pointer);
    value upper = half_of(e, bytes, 1);
    store(e, last ? slice(e, recast(e, upper, 32), 0, 3) : upper, advance_by(e, pointer, 12));
}

/* Sample n of a half's 12 goes to lane n % 4, which differs for each sample of one channel. So one
 * shuffle puts a channel in place, and blends do the rest. LLVM would cross the halves instead. */
void simd_store_interleaved(const struct emit *e, const value channels[3], value pointer) {
    value placed[3];
    int picks[8];
    for (int c = 0; c < 3; c++) {
        for (int i = 0; i < 8; i++)
            picks[i / 4 * 4 + (3 * i + c) % 4] = i;
        placed[c] = simd_opaque(e, shuffle(e, channels[c], NULL, picks, 8));
    }
    for (int part = 0; part < 3; part++) {
        value samples = placed[0];
        for (int c = 1; c < 3; c++) {
            for (int i = 0; i < 8; i++)
                picks[i] = (4 * part + i % 4) % 3 == c ? 8 + i : i;
            samples = simd_opaque(e, shuffle(e, samples, placed[c], picks, 8));
        }
        for (int half = 0; half < 2; half++)
            store(e, half_of(e, samples, half),
                  advance_by(e, pointer, (int64_t)(3 * half + part) * SIMD_HALF));
    }
}

value simd_load_parts(const struct emit *e, const value *pointers, int count) {
    if (count == 2) {
        LLVMTypeRef half = int_type(e, 8, SIMD_HALF);
        return join(e, (value[]){ load(e, half, pointers[0]), load(e, half, pointers[1]) }, 2);
    }
    int bits = 8 * SIMD_BYTES / count, picks[SIMD_BYTES];
    value parts = LLVMGetPoison(int_type(e, bits, count));
    for (int i = 0; i < count; i++) {
        value loaded = load(e, int_type(e, bits, 0), pointers[i]);
        for (int k = 0; k < count; k++)
            picks[k] = k == i ? count + k : k;
        /* AVX2 broadcasts in the load unit and blends on any port; inserts all need a shuffler. */
        if (bits >= 32 && i > 0 && has_avx2(e))
            parts = simd_opaque(
                e, shuffle(e, parts, simd_opaque(e, splat(e, loaded, count)), picks, count));
        else
            parts = LLVMBuildInsertElement(e->builder, parts, loaded, index_constant(e, i), "");
    }
    return parts;
}

/* Its result has the type of its one or two arguments. */
static value assembly(const struct emit *e, const char *text, const char *constraints, int count,
                      value *args) {
    LLVMTypeRef type = LLVMTypeOf(args[0]);
    LLVMTypeRef signature =
        LLVMFunctionType(type, (LLVMTypeRef[]){ type, type }, (unsigned)count, false);
    value code = LLVMGetInlineAsm(signature, text, strlen(text), constraints, strlen(constraints),
                                  false, false, LLVMInlineAsmDialectATT, false);
    value call = LLVMBuildCall2(e->builder, signature, code, args, (unsigned)count, "");
    const char *traits[] = { "memory", "nounwind", "willreturn" };
    for (size_t i = 0; i < COUNT_OF(traits); i++) {
        unsigned kind = LLVMGetEnumAttributeKindForName(traits[i], strlen(traits[i]));
        LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex,
                                 LLVMCreateEnumAttribute(e->context, kind, 0));
    }
    return call;
}

value simd_opaque(const struct emit *e, value v) {
    return has_avx2(e) ? assembly(e, "", "=x,0", 1, &v) : v;
}

/* As a shuffle, LLVM would use two instructions wherever `bytes` is a multiple of 4. */
value simd_cut(const struct emit *e, value lower, value upper, int bytes) {
    return assembly(e, arena_printf(e->arena, "vpalignr $$%d, $1, $2, $0", bytes), "=x,x,x", 2,
                    (value[]){ lower, upper });
}
