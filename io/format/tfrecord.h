/* TFRecord: each record is a length, its checksum, a payload and the payload's checksum. */
#ifndef HR_IO_FORMAT_TFRECORD_H
#define HR_IO_FORMAT_TFRECORD_H

#include <stddef.h>
#include <stdint.h>

#define HR_TFRECORD_HEADER_BYTES 12
#define HR_TFRECORD_FOOTER_BYTES 4

/* Make the bytes that go before and after a payload. */
void hr_tfrecord_frame(const void *payload, size_t size, uint8_t header[HR_TFRECORD_HEADER_BYTES],
                       uint8_t footer[HR_TFRECORD_FOOTER_BYTES]);

#endif
