#include "io/framed/scattered.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "io/read/descriptors.h"

/* Small enough to be still in cache when it is checked. */
#define CHUNK_BYTES (256 * HR_KIB)
/* Each piece of a compressed shard decodes the start of its frame again, so they are longer. */
#define COMPRESSED_PIECE_BYTES (8 * HR_MIB)
/* zstd decodes a frame in parts of at most so much. */
#define FRAME_PART_BYTES (128 * HR_KIB)
/* For the bytes of a frame that come before a piece. */
#define DISCARD_BYTES (16 * HR_KIB)

enum {
    PIECES_MIN = 32,  /* A few long ranges are cut into many pieces. */
    PIECES_MAX = 256, /* Enough to keep the storage's queue full of single records. */
    SLOW_CHUNKS = 32, /* After one slow chunk, so many must come at once to end reading ahead. */
};

struct hr_piece {
    uint64_t shard;
    uint64_t first;
    uint64_t shift;
    struct hr_seek_span span;
    struct hr_read read;
    bool needs_scanner; /* It is left to the range reader, and not read here. */
    bool is_staged;     /* It is read into staging, and then decoded or copied into the chunk. */
    uint8_t *data;      /* In the chunk. */

    /* Only in the first piece of a chunk. */
    struct hr_buffer *chunk;
    struct hr_buffer *staging;
    size_t chunk_pieces;
};

static struct hr_piece *piece_at(const struct hr_scattered *scattered, uint64_t number)
{
    return &scattered->pieces[number & (scattered->pieces_max - 1)];
}

static uint64_t decoded_bytes(const struct hr_piece *piece)
{
    return piece->span.reach_offset - piece->span.offset;
}

static size_t pieces_max(const struct hr_shard_reader_config *config)
{
    size_t count = PIECES_MIN;
    while (count < PIECES_MAX && count < 2 * config->scattered_ranges)
        count *= 2;
    return count;
}

size_t hr_scattered_bytes(const struct hr_shard_reader_config *config)
{
    return sizeof(struct hr_scattered) + pieces_max(config) * sizeof(struct hr_piece);
}

void hr_scattered_open(struct hr_scattered *scattered, struct hr_range_reader *range_reader)
{
    scattered->range_reader = range_reader;
    scattered->index = range_reader->config.index;
    scattered->scan = range_reader->config.scan;
    scattered->level = hr_cpu_level();
    scattered->pieces = (struct hr_piece *)(scattered + 1);
    scattered->pieces_max = pieces_max(&range_reader->config);
}

bool hr_scattered_busy(const struct hr_scattered *scattered)
{
    for (uint64_t number = scattered->given; number < scattered->submitted; number++) {
        if (!piece_at(scattered, number)->read.done)
            return true;
    }
    return false;
}

static void release_oldest_chunk(struct hr_scattered *scattered)
{
    struct hr_piece *first = piece_at(scattered, scattered->released);
    hr_buffer_release(first->chunk);
    hr_buffer_release(first->staging);
    scattered->released += first->chunk_pieces;
}

void hr_scattered_close(struct hr_scattered *scattered)
{
    while (scattered->released < scattered->submitted)
        release_oldest_chunk(scattered);
    hr_buffer_release(scattered->surplus);
    hr_decoder_drop(&scattered->decoder, scattered->scan->memory);
}

/* ---- Cutting ranges into pieces ---- */

/* Take as much of the caller's current range as the caller has room for. */
static void take_records_owed(struct hr_scattered *scattered, struct hr_ranges *ranges,
                              uint32_t capacity)
{
    uint64_t count =
        hr_min(ranges->rest.count, capacity - hr_min(capacity, scattered->owed_records));
    ranges->rest.first += count;
    ranges->rest.count -= count;
    scattered->owed_records += count;
    scattered->has_rest = ranges->rest.count > 0;
}

/* Start on the next range. False if the caller has no room for any of it. */
static bool take_range(struct hr_scattered *scattered, struct hr_ranges *ranges, uint32_t capacity)
{
    if (scattered->owed_records >= capacity || (!ranges->rest.count && !ranges->take(ranges)))
        return false;
    scattered->uncut = ranges->rest;
    take_records_owed(scattered, ranges, capacity);
    return true;
}

/* If the new range starts where the last piece ends, cut both anew, so that they share a read. */
static void join_last_piece(struct hr_scattered *scattered)
{
    if (scattered->found == scattered->submitted)
        return;
    const struct hr_piece *last = piece_at(scattered, scattered->found - 1);
    struct hr_range *range = &scattered->uncut;
    if (last->shard != range->shard || last->first + last->span.count != range->first)
        return;
    range->first = last->first;
    range->count += last->span.count;
    scattered->found--;
}

/*
 * Where to stop reading a span that ends inside a frame. Only that frame's first parts are needed.
 * Their stored size is a guess, and if it falls short the range reader reads the piece again.
 */
static uint64_t likely_stored_end(const struct hr_seek_span *span,
                                  const struct hr_index_summary *summary,
                                  const struct hr_shard *shard)
{
    if (!summary->codec || span->reach_offset <= span->end_frame.offset)
        return span->stored_end;
    uint64_t wanted = hr_round_up(span->reach_offset - span->end_frame.offset, FRAME_PART_BYTES);
    /* Parts of a shard compress unlike each other, so go by the span's whole frames, if any. */
    struct hr_frame known = {span->end_frame.stored_offset - span->frame.stored_offset,
                             span->end_frame.offset - span->frame.offset};
    if (!known.offset)
        known = (struct hr_frame){shard->size_bytes, summary->decoded_bytes};
    double stored = (double)wanted * (double)known.stored_offset / (double)known.offset;
    return hr_min(span->stored_end, span->end_frame.stored_offset + (uint64_t)(stored * 1.75));
}

/* Decide which stored bytes to read. Where they go is decided when the piece gets its chunk. */
static void plan_read(const struct hr_scattered *scattered, bool direct, struct hr_piece *piece)
{
    const struct hr_index_summary *summary = &scattered->index->summaries[piece->shard];
    uint64_t size = decoded_bytes(piece);
    /* One long place may be all damage, or above the limit, and then must not be held whole. */
    bool is_suspect = (piece->first >= summary->first_damage && size > CHUNK_BYTES) ||
                      size > scattered->scan->record_size_limit;
    /* Without a checksum, the remains of a truncated last record can pass for a whole one. */
    bool may_be_cut = summary->first_damage != HR_NO_DAMAGE &&
                      piece->first + piece->span.count == summary->places;
    piece->needs_scanner = (is_suspect && piece->span.count == 1) || may_be_cut || !size;
    piece->read =
        (struct hr_read){.shard = &scattered->index->shards->items[piece->shard], .done = true};
    if (piece->needs_scanner)
        return;
    piece->span.stored_end = likely_stored_end(&piece->span, summary, piece->read.shard);
    uint64_t alignment = direct ? HR_READ_ALIGNMENT : 1;
    uint64_t start = piece->span.frame.stored_offset;
    piece->read.offset = start - start % alignment;
    piece->read.size = hr_round_up(piece->span.stored_end, alignment) - piece->read.offset;
    /* A shuffle window would be mostly padding if short records stayed in their aligned reads. */
    piece->is_staged = summary->codec || piece->read.size > size + size / 4;
}

/* While one page of the index is on its way, ask for those of the next ranges that will fit. */
static void prefetch_pages(struct hr_scattered *scattered, const struct hr_ranges *ranges,
                           const struct hr_shard_read *read)
{
    uint64_t records = scattered->owed_records;
    struct hr_range next;
    for (unsigned i = 0;
         i < HR_PAGES_AHEAD_MAX && records < read->capacity && ranges->peek(ranges, i, &next);
         i++) {
        hr_seek_prefetch(&scattered->range_reader->seeker, read->storage, next.shard, next.first);
        records += next.count;
    }
}

static enum hr_scan_result find_pieces(struct hr_scattered *scattered, struct hr_ranges *ranges,
                                       const struct hr_shard_read *read, struct hr_error *error)
{
    struct hr_range *range = &scattered->uncut;
    while (scattered->found - scattered->released < scattered->pieces_max) {
        if (!range->count) {
            if (!take_range(scattered, ranges, read->capacity))
                break;
            join_last_piece(scattered);
        }
        struct hr_piece *piece = piece_at(scattered, scattered->found);
        *piece =
            (struct hr_piece){.shard = range->shard, .first = range->first, .shift = range->shift};
        bool compressed = scattered->index->summaries[range->shard].codec;
        enum hr_scan_result result =
            hr_seek(&scattered->range_reader->seeker, read->storage, range,
                    compressed ? COMPRESSED_PIECE_BYTES : CHUNK_BYTES, false, &piece->span, error);
        if (result == HR_SCAN_WAITING)
            prefetch_pages(scattered, ranges, read);
        if (result != HR_SCAN_RECORDS)
            return result;
        plan_read(scattered, hr_reader_descriptors(read->storage)->direct, piece);
        range->first += piece->span.count;
        range->count -= piece->span.count;
        scattered->found++;
    }
    hr_page_reader_trim(&scattered->range_reader->seeker.pages);
    return HR_SCAN_RECORDS;
}

/* ---- Reading ---- */

/* The pieces that are read straight into a chunk come first in it, so that they stay aligned. */
struct layout {
    uint64_t read_bytes;
    uint64_t copied_bytes; /* Into the chunk, from staging. */
    uint64_t staging_bytes;
};

static void add_to_layout(struct layout *layout, const struct hr_piece *piece)
{
    if (piece->is_staged) {
        layout->staging_bytes += piece->read.size;
        layout->copied_bytes += decoded_bytes(piece);
    } else {
        layout->read_bytes += piece->read.size;
    }
}

static uint64_t chunk_bytes(struct layout layout)
{
    return layout.read_bytes + layout.copied_bytes + HR_RECORD_SLACK_BYTES;
}

/* Lay out as many of the next pieces as fit in a chunk, and at least one. */
static struct layout lay_out_chunk(const struct hr_scattered *scattered, size_t *count)
{
    struct layout layout = {0};
    for (*count = 0; scattered->submitted + *count < scattered->found; ++*count) {
        struct layout grown = layout;
        add_to_layout(&grown, piece_at(scattered, scattered->submitted + *count));
        if (*count && (chunk_bytes(grown) > CHUNK_BYTES || grown.staging_bytes > CHUNK_BYTES))
            break;
        layout = grown;
    }
    return layout;
}

static enum hr_status submit_chunk(struct hr_scattered *scattered, struct hr_reader *storage,
                                   enum hr_need need)
{
    struct hr_memory *memory = scattered->scan->memory;
    struct hr_piece *first = piece_at(scattered, scattered->submitted);
    struct layout whole = lay_out_chunk(scattered, &first->chunk_pieces);
    enum hr_status status =
        hr_memory_take(memory, HR_POOL_READ, chunk_bytes(whole), need, &first->chunk);
    if (status == HR_OK && whole.staging_bytes)
        status = hr_memory_take(memory, HR_POOL_READ, whole.staging_bytes, need, &first->staging);
    if (status != HR_OK) {
        hr_buffer_release(first->chunk);
        first->chunk = NULL;
        return status;
    }
    struct layout used = {0};
    for (size_t i = 0; i < first->chunk_pieces; i++) {
        struct hr_piece *piece = piece_at(scattered, scattered->submitted++);
        if (piece->needs_scanner)
            continue;
        if (piece->is_staged) {
            piece->read.data = first->staging->data + used.staging_bytes;
            piece->data = first->chunk->data + whole.read_bytes + used.copied_bytes;
        } else {
            piece->read.data = first->chunk->data + used.read_bytes;
            piece->data = piece->read.data + (piece->span.offset - piece->read.offset);
        }
        piece->read.buffer = piece->is_staged ? first->staging : first->chunk;
        add_to_layout(&used, piece);
        hr_reader_submit(storage, &piece->read);
    }
    return HR_OK;
}

/* Fails only if the next piece to be given finds no memory. */
static enum hr_status keep_reading(struct hr_scattered *scattered, const struct hr_shard_read *read)
{
    while (scattered->submitted < scattered->found) {
        bool is_next = scattered->submitted == scattered->given;
        if (!is_next && !scattered->slow_chunks)
            break;
        bool has_latency =
            piece_at(scattered, scattered->submitted)->read.shard->storage->has_latency;
        enum hr_status status =
            submit_chunk(scattered, read->storage, is_next ? read->need : HR_NEED_AHEAD);
        if (status != HR_OK)
            return is_next ? status : HR_OK;
        /* Reads of URLs are sent together, so that neighbours can share a request. */
        if (!has_latency || scattered->submitted == scattered->found)
            hr_reader_advance(read->storage);
        if (hr_scattered_busy(scattered))
            scattered->slow_chunks = SLOW_CHUNKS;
        else if (scattered->slow_chunks)
            scattered->slow_chunks--;
    }
    return HR_OK;
}

/* ---- Turning a piece that has arrived into records ---- */

static bool decode_exactly(const struct hr_kept_decoder *decoder, struct hr_codec_io *io,
                           uint8_t *output, size_t size)
{
    io->output = output;
    io->output_size = size;
    for (bool frame_ended = true; io->output_size && frame_ended;) {
        if (decoder->codec->decode(decoder->state, io, &frame_ended, NULL) != HR_OK)
            break;
    }
    return io->output_size == 0;
}

/* Bring a staged piece into its chunk. False if not all of it can be decoded. */
static bool unstage(const struct hr_scattered *scattered, const struct hr_piece *piece,
                    bool compressed, struct hr_io_counters *counters)
{
    const struct hr_seek_span *span = &piece->span;
    const uint8_t *stored = piece->read.data + (span->frame.stored_offset - piece->read.offset);
    if (!compressed) {
        memcpy(piece->data, stored, decoded_bytes(piece));
        return true;
    }
    uint64_t start_ns = hr_now_ns();
    struct hr_codec_io io = {stored, span->stored_end - span->frame.stored_offset,
                             .input_ends = true};
    uint8_t discard[DISCARD_BYTES];
    bool whole = true;
    for (uint64_t at = span->frame.offset; whole && at < span->offset; at += sizeof discard)
        whole = decode_exactly(&scattered->decoder, &io, discard,
                               hr_min(sizeof discard, span->offset - at));
    whole = whole && decode_exactly(&scattered->decoder, &io, piece->data, decoded_bytes(piece));
    hr_counter_add(&counters->decompress_ns, hr_now_ns() - start_ns);
    return whole;
}

/* Records whose lengths a sidecar lists are cut by the index instead, which spares reading that. */
static bool take_listed(struct hr_scattered *scattered, const struct hr_piece *piece,
                        unsigned record_kind, const struct hr_shard_read *read)
{
    const struct hr_seek_span *span = &piece->span;
    struct hr_seek_span one = *span;
    struct hr_error ignored;
    for (uint64_t i = 0; i < span->count; i++) {
        struct hr_range place = {piece->shard, piece->first + i, .count = 1};
        if (span->count > 1 && hr_seek(&scattered->range_reader->seeker, read->storage, &place, 0,
                                       true, &one, &ignored) != HR_SCAN_RECORDS)
            return false;
        uint64_t size = one.end_offset - one.offset;
        if (size > scattered->scan->record_size_limit || one.offset < span->offset ||
            one.end_offset > span->end_offset)
            return false;
        read->records[i] =
            (struct hr_record){piece->data + (one.offset - span->offset), size, record_kind};
    }
    return true;
}

/* False unless the piece is exactly as many good records as the index says. */
static bool take_records(struct hr_scattered *scattered, const struct hr_piece *piece,
                         const struct hr_shard_kind *kind, const struct hr_shard_read *read)
{
    struct hr_io_counters *counters = hr_reader_counters(read->storage);
    if (piece->is_staged && !unstage(scattered, piece, kind->codec != NULL, counters))
        return false;
    uint32_t count = (uint32_t)piece->span.count;
    bool ends = piece->first + count == scattered->index->summaries[piece->shard].places;
    struct hr_view view = {.data = piece->data,
                           .size = decoded_bytes(piece),
                           .offset = piece->span.offset,
                           .ends = ends,
                           .is_bounded = !ends,
                           .framing = &kind->framing};
    bool is_good =
        kind->framing.cut == HR_CUT_LISTED
            ? take_listed(scattered, piece, hr_framing_record_kind(&kind->framing), read)
            : kind->format->take(&view, scattered->level, scattered->scan->record_size_limit,
                                 read->records, count) == count &&
                  view.offset == piece->span.end_offset;
    is_good = is_good && !hr_seeker_must_verify(&scattered->range_reader->seeker, piece->shard,
                                                false, read->records, count);
    hr_counter_add(&counters->decoded_bytes, decoded_bytes(piece));
    return is_good;
}

static enum hr_scan_result give_surplus(struct hr_scattered *scattered, struct hr_shard_read *read)
{
    struct hr_run *rest = &scattered->surplus_run;
    read->shard = piece_at(scattered, scattered->given - 1)->shard;
    read->run = *rest;
    read->run.count = (uint32_t)hr_min(rest->count, read->capacity);
    memcpy(read->records, scattered->surplus_records, read->run.count * sizeof *read->records);
    scattered->surplus_records += read->run.count;
    rest->first_place += read->run.count;
    rest->count -= read->run.count;
    if (rest->count == 0) {
        hr_buffer_release(scattered->surplus);
        scattered->surplus = NULL;
    }
    return HR_SCAN_RECORDS;
}

static enum hr_scan_result give_piece(struct hr_scattered *scattered, struct hr_shard_read *read,
                                      struct hr_error *error)
{
    struct hr_memory *memory = scattered->scan->memory;
    const struct hr_piece *piece = piece_at(scattered, scattered->given);
    read->shard = piece->shard;
    if (!piece->read.done)
        return HR_SCAN_WAITING;
    struct hr_shard_kind kind = hr_index_summary_kind(&scattered->index->summaries[piece->shard]);
    bool has_arrived = !piece->needs_scanner && !piece->read.failure;
    if (has_arrived && kind.codec) {
        enum hr_status status = hr_decoder_prepare(&scattered->decoder, memory, kind.codec,
                                                   kind.decoder_bytes, read->need);
        if (status != HR_OK)
            return hr_scan_without_memory(status, error);
    }
    /* The whole piece is checked against the index before any of it is given. */
    struct hr_shard_read whole = *read;
    if (has_arrived && piece->span.count > read->capacity) {
        enum hr_status status =
            hr_memory_take(memory, HR_POOL_WORK, piece->span.count * sizeof *read->records,
                           read->need, &scattered->surplus);
        if (status != HR_OK)
            return hr_scan_without_memory(status, error);
        whole.records = scattered->surplus_records = (struct hr_record *)scattered->surplus->data;
    }
    scattered->given++;
    if (has_arrived && take_records(scattered, piece, &kind, &whole)) {
        read->run = (struct hr_run){.chunk = piece_at(scattered, scattered->released)->chunk,
                                    .first_place = piece->first,
                                    .count = (uint32_t)piece->span.count,
                                    .anchor = piece->data + kind.format->leading_bytes,
                                    .offset = piece->span.offset};
        hr_run_skip_gap(&read->run, whole.records);
        scattered->surplus_run = read->run;
        return scattered->surplus ? give_surplus(scattered, read) : HR_SCAN_RECORDS;
    }
    hr_buffer_release(scattered->surplus);
    scattered->surplus = NULL;
    /* The scanner has a decoder of its own, and the limit may not hold two. */
    hr_decoder_drop(&scattered->decoder, memory);
    hr_range_reader_start(
        scattered->range_reader,
        (struct hr_range){piece->shard, piece->first, piece->span.count, piece->shift});
    return HR_SCAN_RECORDS;
}

/* ---- One call ---- */

static enum hr_scan_result read_pieces(struct hr_scattered *scattered, struct hr_ranges *ranges,
                                       struct hr_shard_read *read, struct hr_error *error)
{
    if (scattered->surplus)
        return give_surplus(scattered, read);
    /* The caller borrowed the chunk until this call. */
    uint64_t given_pieces = scattered->given - scattered->released;
    if (given_pieces && given_pieces == piece_at(scattered, scattered->released)->chunk_pieces)
        release_oldest_chunk(scattered);

    /* Refilling the ring only when it is half empty leaves enough pieces to fill the chunks. */
    enum hr_scan_result found = HR_SCAN_RECORDS;
    if (scattered->found - scattered->released <= scattered->pieces_max / 2)
        found = find_pieces(scattered, ranges, read, error);
    if (found == HR_SCAN_FAILED || scattered->given == scattered->found)
        return found == HR_SCAN_RECORDS ? HR_SCAN_END : found;
    /* Pieces that are submitted as they trickle in would each take a chunk, mostly left empty. */
    if (found == HR_SCAN_WAITING)
        return scattered->given < scattered->submitted ? give_piece(scattered, read, error) : found;
    enum hr_status status = keep_reading(scattered, read);
    return status == HR_OK ? give_piece(scattered, read, error)
                           : hr_scan_without_memory(status, error);
}

/* The scanner's buffers go back as soon as the piece is done, since it is seldom needed again. */
static enum hr_scan_result scan_piece(struct hr_range_reader *range_reader,
                                      struct hr_shard_read *read, struct hr_error *error)
{
    enum hr_scan_result result = hr_range_reader_next(range_reader, read, error);
    if (result != HR_SCAN_END)
        return result;
    if (!hr_scanner_busy(range_reader->scanner))
        hr_scanner_stop(range_reader->scanner);
    return HR_SCAN_RECORDS;
}

enum hr_scan_result hr_scattered_read(struct hr_scattered *scattered, struct hr_ranges *ranges,
                                      struct hr_shard_read *read, struct hr_error *error)
{
    if (scattered->has_rest)
        take_records_owed(scattered, ranges, read->capacity);
    enum hr_scan_result result = scattered->range_reader->phase == HR_RANGE_IDLE
                                     ? read_pieces(scattered, ranges, read, error)
                                     : scan_piece(scattered->range_reader, read, error);
    if (result == HR_SCAN_RECORDS || result == HR_SCAN_DAMAGE)
        scattered->owed_records -= read->run.count;
    return result;
}
