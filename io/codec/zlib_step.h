/* One call of zlib's inflate() or deflate(), whose sizes have only 32 bits. */
#ifndef HR_IO_CODEC_ZLIB_STEP_H
#define HR_IO_CODEC_ZLIB_STEP_H

#define ZLIB_CONST
#include <zlib.h>

#include "base/numbers.h"
#include "io/codec/codec.h"

/* With finish, the stream ends where the input does. Returns zlib's result. */
static inline int hr_zlib_step(int (*step)(z_stream *, int), z_stream *stream,
                               struct hr_codec_io *io, bool finish)
{
    uint8_t nothing; /* zlib refuses a null output, even with no room. */
    uInt input_size = (uInt)hr_min(io->input_size, UINT32_MAX);
    uInt output_size = (uInt)hr_min(io->output_size, UINT32_MAX);
    stream->next_in = io->input;
    stream->avail_in = input_size;
    stream->next_out = output_size ? io->output : &nothing;
    stream->avail_out = output_size;
    int result = step(stream, finish && input_size == io->input_size ? Z_FINISH : Z_NO_FLUSH);
    stream->next_out = NULL;
    hr_codec_advance(io, input_size - stream->avail_in, output_size - stream->avail_out);
    return result;
}

#endif
