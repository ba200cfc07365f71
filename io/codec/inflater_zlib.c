#include "io/codec/inflater.h"

#ifndef HAVE_ISAL

#include <stdlib.h>

#include "io/codec/zlib_step.h"

struct hr_inflater {
    z_stream stream;
};

struct hr_inflater *hr_inflater_create(void)
{
    struct hr_inflater *inflater = calloc(1, sizeof *inflater);
    if (inflater && inflateInit2(&inflater->stream, -MAX_WBITS) != Z_OK) {
        free(inflater);
        return NULL;
    }
    return inflater;
}

void hr_inflater_reset(struct hr_inflater *inflater)
{
    inflateReset(&inflater->stream);
}

void hr_inflater_destroy(struct hr_inflater *inflater)
{
    if (inflater)
        inflateEnd(&inflater->stream);
    free(inflater);
}

enum hr_status hr_inflater_run(struct hr_inflater *inflater, struct hr_codec_io *io)
{
    switch (hr_zlib_step(inflate, &inflater->stream, io, false)) {
    case Z_OK:
    case Z_BUF_ERROR: /* No progress was possible. */
        return HR_OK;
    case Z_STREAM_END:
        return HR_END;
    case Z_MEM_ERROR:
        return HR_NO_MEMORY;
    default:
        return HR_DAMAGED;
    }
}

size_t hr_inflater_overread(const struct hr_inflater *inflater,
                            uint8_t bytes[HR_OVERREAD_BYTES_MAX])
{
    (void)inflater;
    (void)bytes;
    return 0;
}

uint32_t hr_inflater_crc32(uint32_t sum, const uint8_t *bytes, size_t size)
{
    return (uint32_t)crc32_z(sum, bytes, size);
}

uint32_t hr_inflater_adler32(uint32_t sum, const uint8_t *bytes, size_t size)
{
    return (uint32_t)adler32_z(sum, bytes, size);
}

#endif
