/* Conversions that need no grid: matrix profiles, and device links of curves and a matrix. */
#include <lcms2_plugin.h>
#include <math.h>

#include "runtime/base/mat3.h"
#include "runtime/base/util.h"
#include "runtime/color/icc_tables.h"

/* Tables take precedence over a profile's matrix. The first tag is the fallback of every intent. */
static bool runs_as_matrix(cmsHPROFILE profile, cmsTagSignature table, cmsTagSignature float_table,
                           cmsUInt32Number intent) {
    cmsUInt32Number slot =
        intent == INTENT_ABSOLUTE_COLORIMETRIC ? INTENT_RELATIVE_COLORIMETRIC : intent;
    return cmsGetColorSpace(profile) == cmsSigRgbData && cmsIsMatrixShaper(profile) &&
           !cmsIsTag(profile, table) && !cmsIsTag(profile, table + slot) &&
           !cmsIsTag(profile, float_table + intent);
}

static const cmsPipeline *link_pipeline(const struct conversion *c) {
    return cmsIsTag(c->source, cmsSigDToB0Tag) ? NULL : cmsReadTag(c->source, cmsSigAToB0Tag);
}

bool icc_is_shaper(const struct conversion *c) {
    if (c->destination)
        return runs_as_matrix(c->source, cmsSigAToB0Tag, cmsSigDToB0Tag, c->intent) &&
               runs_as_matrix(c->destination, cmsSigBToA0Tag, cmsSigBToD0Tag, c->intent);
    const cmsPipeline *pipeline = link_pipeline(c);
    if (!pipeline || c->lut->inputs != c->lut->outputs)
        return false;
    int matrices = 0;
    for (cmsStage *s = cmsPipelineGetPtrToFirstStage(pipeline); s; s = cmsStageNext(s)) {
        bool is_matrix = cmsStageType(s) == cmsSigMatrixElemType && c->lut->inputs == 3;
        matrices += is_matrix;
        if ((!is_matrix && cmsStageType(s) != cmsSigCurveSetElemType) ||
            (int)cmsStageInputChannels(s) != c->lut->inputs ||
            (int)cmsStageOutputChannels(s) != c->lut->inputs)
            return false;
    }
    return matrices <= 1;
}

/* Runs a value through the curves from `stage` up to the matrix or the end. */
static float follow_curves(const cmsStage *stage, int channel, float value) {
    for (; stage && cmsStageType(stage) == cmsSigCurveSetElemType; stage = cmsStageNext(stage)) {
        const _cmsStageToneCurvesData *curves = cmsStageData(stage);
        value = cmsEvalToneCurveFloat(curves->TheCurves[channel], value);
    }
    return isfinite(value) ? value : 0;
}

/* A pure gamma is infinitely steep at black, where straight pieces need to be short. */
static int nodes_needed(const cmsStage *stage, int channels) {
    enum { MOST = 16 * (ICC_CURVE_NODES - 1) + 1 };
    const float step = 1.0F / (ICC_CURVE_NODES - 1);
    for (int c = 0; c < channels; c++) {
        float chord = (follow_curves(stage, c, 0) + follow_curves(stage, c, step)) / 2;
        if (fabsf(follow_curves(stage, c, step / 2) - chord) > 0.1F / 255)
            return MOST;
    }
    return ICC_CURVE_NODES;
}

static bool sample_curves(struct conversion *c, const cmsStage *stage, struct lut_curves *curves,
                          struct kiln_error *err) {
    int channels = c->lut->inputs, size = nodes_needed(stage, channels);
    float *node = lut_new_curves(c->arena, curves, size, channels, err);
    if (!node)
        return false;
    for (int i = 0; i < size; i++)
        for (int j = 0; j < channels; j++)
            *node++ = follow_curves(stage, j, (float)i / (float)(size - 1));
    return true;
}

static bool take_pipeline(struct conversion *c, const cmsPipeline *pipeline,
                          struct kiln_error *err) {
    struct lut *lut = c->lut;
    const cmsStage *stage = cmsPipelineGetPtrToFirstStage(pipeline);
    if (!sample_curves(c, stage, &lut->before, err))
        return false;
    while (stage && cmsStageType(stage) != cmsSigMatrixElemType)
        stage = cmsStageNext(stage);
    if (!stage)
        return true;
    const _cmsStageMatrixData *matrix = cmsStageData(stage);
    lut->has_matrix = true;
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++)
            lut->matrix[i][j] = (float)matrix->Double[3 * i + j];
        lut->matrix[i][3] = matrix->Offset ? (float)matrix->Offset[i] : 0;
    }
    return sample_curves(c, cmsStageNext(stage), &lut->after, err);
}

struct matrix_profile {
    struct mat3 to_xyz;
    cmsToneCurve *curves[3];
};

static bool read_matrix_profile(cmsHPROFILE profile, struct matrix_profile *out) {
    static const cmsTagSignature tags[3][2] = { { cmsSigRedColorantTag, cmsSigRedTRCTag },
                                                { cmsSigGreenColorantTag, cmsSigGreenTRCTag },
                                                { cmsSigBlueColorantTag, cmsSigBlueTRCTag } };
    for (int c = 0; c < 3; c++) {
        const cmsCIEXYZ *primary = cmsReadTag(profile, tags[c][0]);
        out->curves[c] = cmsReadTag(profile, tags[c][1]);
        if (!primary || !out->curves[c])
            return false;
        out->to_xyz.m[0][c] = primary->X;
        out->to_xyz.m[1][c] = primary->Y;
        out->to_xyz.m[2][c] = primary->Z;
    }
    return true;
}

static bool is_version_4(cmsHPROFILE profile) {
    return cmsGetEncodedICCversion(profile) >= 0x04000000;
}

/* A version 2 display is taken to be seen fully adapted. */
static cmsCIEXYZ media_white(cmsHPROFILE profile) {
    const cmsCIEXYZ *white = cmsReadTag(profile, cmsSigMediaWhitePointTag);
    bool adapted = !is_version_4(profile) && cmsGetDeviceClass(profile) == cmsSigDisplayClass;
    return white && !adapted ? *white : *cmsD50_XYZ();
}

/* The scaling of XYZ between the profiles, which takes one black and white to the other. */
static void connect(const struct conversion *c, struct mat3 *scale, struct vec3 *shift) {
    cmsCIEXYZ white[2] = { *cmsD50_XYZ(), *cmsD50_XYZ() }, black[2] = { { 0, 0, 0 }, { 0, 0, 0 } };
    if (c->intent == INTENT_ABSOLUTE_COLORIMETRIC) {
        white[0] = media_white(c->destination);
        white[1] = media_white(c->source);
    } else if (c->bpc ||
               (is_version_4(c->destination) && c->intent != INTENT_RELATIVE_COLORIMETRIC)) {
        cmsDetectBlackPoint(&black[0], c->source, c->intent, 0);
        cmsDetectDestinationBlackPoint(&black[1], c->destination, c->intent, 0);
    }
    *scale = (struct mat3){ { { (white[1].X - black[1].X) / (white[0].X - black[0].X), 0, 0 },
                              { 0, (white[1].Y - black[1].Y) / (white[0].Y - black[0].Y), 0 },
                              { 0, 0, (white[1].Z - black[1].Z) / (white[0].Z - black[0].Z) } } };
    *shift = vec3_subtract((struct vec3){ black[1].X, black[1].Y, black[1].Z },
                           mat3_apply(*scale, (struct vec3){ black[0].X, black[0].Y, black[0].Z }));
}

static bool append(cmsPipeline *pipeline, cmsStage *stage) {
    return stage && cmsPipelineInsertStage(pipeline, cmsAT_END, stage);
}

/* Like Little-CMS, this leaves out a matrix that differs from the identity only by rounding. */
static bool append_matrix(const struct conversion *c, cmsPipeline *pipeline, struct mat3 matrix,
                          struct vec3 shift) {
    double values[9], offset[3] = { shift.x, shift.y, shift.z }, change = vec3_length(shift);
    for (int i = 0; i < 9; i++) {
        values[i] = matrix.m[i / 3][i % 3];
        if (!isfinite((float)values[i]))
            return false;
        change = fmax(change, fabs(values[i] - (i % 4 == 0)));
    }
    return change < 1.0 / UINT16_MAX ||
           append(pipeline, cmsStageAllocMatrix(c->context, 3, 3, values, offset));
}

static bool join_matrix_profiles(const struct conversion *c, cmsPipeline *pipeline) {
    struct matrix_profile from, to;
    struct mat3 from_xyz, scale;
    struct vec3 shift;
    if (!read_matrix_profile(c->source, &from) || !read_matrix_profile(c->destination, &to) ||
        !mat3_invert(to.to_xyz, &from_xyz))
        return false;
    connect(c, &scale, &shift);
    cmsToneCurve *inverse[3];
    for (int i = 0; i < 3; i++)
        inverse[i] = cmsReverseToneCurve(to.curves[i]);
    bool ok = inverse[0] && inverse[1] && inverse[2] &&
              append(pipeline, cmsStageAllocToneCurves(c->context, 3, from.curves)) &&
              append_matrix(c, pipeline, mat3_multiply(from_xyz, mat3_multiply(scale, from.to_xyz)),
                            mat3_apply(from_xyz, shift)) &&
              append(pipeline, cmsStageAllocToneCurves(c->context, 3, inverse));
    cmsFreeToneCurveTriple(inverse);
    return ok;
}

bool icc_shape(struct conversion *conversion, struct kiln_error *err) {
    if (!conversion->destination)
        return take_pipeline(conversion, link_pipeline(conversion), err);
    cmsPipeline *pipeline = cmsPipelineAlloc(conversion->context, 3, 3);
    if (!pipeline)
        return fail_memory(err);
    bool ok = join_matrix_profiles(conversion, pipeline) ? take_pipeline(conversion, pipeline, err)
                                                         : icc_failed(conversion, err);
    cmsPipelineFree(pipeline);
    return ok;
}
