# Generated from the option table by `make update-docs`; do not edit.
# fmt: off
"""The keywords of a Loader and a Source, spelled out for editors, type checkers and help()."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Never

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from ._map import Map
    from ._options import Features, Files, Path
    from ._source import Sources
    from ._state import State
    from ._tokenizer import Tokenizer
    from ._transform import Transform




class Keywords:
    def __init__(
        self,
        files: Files | Sources | None = None,
        features: Features | None = None,
        *,
        include_held_out: bool = False,
        revisions: str | None = None,
        format: Literal["auto", "tfrecord", "tar", "parquet", "arrow", "jsonl", "json", "csv", "lines", "npy", "megatron", "flat", "folder"] = "auto",
        compression: Literal["auto", "none", "gzip", "zlib", "zstd", "xz", "bzip2", "lz4"] = "auto",
        keep_blank_lines: bool = False,
        token_type: Literal["auto", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"] = "auto",
        sequence_length: int | None = None,
        overlap: bool = False,
        split_at_token: int | None = None,
        token_feature: str = "tokens",
        header: bool | Literal["auto", "true", "false"] = "auto",
        delimiter: str | None = None,
        quoting: Literal["auto", "double", "none"] = "auto",
        skip_lines: int = 0,
        encoding: str = "utf-8",
        decimal: Literal["auto", "point", "comma"] = "auto",
        where: Iterable[str] | str | None = None,
        subset: str | None = None,
        tokenizer: Path | Tokenizer | None = None,
        tokenizer_json: str | None = None,
        special_tokens: Literal["text", "match"] | None = None,
        map_input: Iterable[str] | str | None = None,
        map_version: str | None = None,
        batch_size: int = 32,
        remainder: Literal["short", "drop", "pad"] | None = None,
        drop_remainder: bool = False,
        pack: Literal["none", "split", "best_fit"] = "none",
        pack_length: int | None = None,
        end_of_document: int | None = None,
        segment_ids: str | None = None,
        position_ids: str | None = None,
        cu_seqlens: str | None = None,
        bucket_boundaries: Sequence[int] | None = None,
        bucket_batch_sizes: Sequence[int] | None = None,
        pad_to_bucket_boundary: bool = False,
        token_budget: int | None = None,
        length_feature: str | None = None,
        weight_unit: Literal["auto", "records", "tokens"] = "auto",
        shuffle: bool | Literal["none", "stream", "blocks", "full", "auto"] = "none",
        shuffle_buffer: int | str | None = None,
        seed: int = 0,
        file_parallelism: int = 16,
        file_shift_ratio: float = 0,
        epochs: int = 1,
        steps: int = 0,
        span_epochs: bool = False,
        resume: State | str | None = None,
        allow_changes: Sequence[str] | str | None = None,
        fingerprint: bool = True,
        start_step: int = 0,
        start_epoch: int | None = None,
        rank: int | Literal["auto"] | None = None,
        world_size: int | Literal["auto"] | None = None,
        global_batch_size: int | None = None,
        splits: int | None = None,
        on_error: Literal["fail", "skip", "replace"] = "fail",
        skip_limit: int = 1000,
        check_images: str | list[str] | None = None,
        record_size_limit: int | str = "1GiB",
        threads: int | None = None,
        io_engine: Literal["auto", "io_uring", "pread"] = "auto",
        io_depth: int = 64,
        read_size: int | str | None = None,
        direct: bool = False,
        memory_limit: int | str | None = None,
        cache_dir: Path | None = None,
        cache_limit: int | str | None = None,
        index_dir: Path | None = None,
        index_limit: int | str | None = None,
        aws_profile: str | None = None,
        aws_region: str | None = None,
        requester_pays: bool = False,
        remote_timeout: int = 120,
        credentials: object = None,
        group: object = None,
        framework: Literal["numpy", "torch"] | None = None,
        device: object = None,
        map: Map | None = None,
        transform: Transform | None = None,
        transform_threads: int | None = None,
        transform_processes: int | None = None,
        feature: Features | None = None,
        file_pattern: Files | None = None,
        compression_type: Literal["auto", "none", "gzip", "zlib", "zstd", "xz", "bzip2", "lz4"] | None = None,
        file_buffer_size: int | str | None = None,
        file_random_seed: int | None = None,
        file_shuffle_shift_ratio: float | None = None,
        **unknown: Never,
    ) -> None:
        """Check the keywords and find the shards. Reading begins with the first loop.

        Args:
            files: Shards to read: a path, folder, glob, Megatron prefix, name-{000..127}, name@128,
                or a list joined by commas or by ::. It may be an s3://, gs://, hf://, https:// or
                http:// URL. A list of those works too, and a list of Source mixes them.
            features: The columns, as {"ids": "int64[-1]"} or ["ids:int64[-1]"]. inspect() suggests
                them. With none, a batch has one bytes column, "record".
            include_held_out: Read a folder or glob whole although it holds test or validation files
                beside other shards.
            revisions: Read datasets on the Hub at the commits that inspect gave as revisions. A
                position has its own.
            format: How records are stored: TFRecord, WebDataset, Parquet, Arrow, JSON Lines, one
                JSON array, CSV or TSV, any text, or tokens as .npy, as .bin with .idx, or flat:
                bare, or as llm.c and lit-llama write them; or as a folder with a file for each.
                auto decides by content, and for CSV and a folder of images by name.
            compression: How shards are compressed. auto decides for each shard, by its content.
            keep_blank_lines: Make records of lines that are empty or only white space, and of rows
                of CSV that have no value.
            token_type: How a token file stores its tokens. One with no header or .idx file needs
                it.
            sequence_length: Read token files as rows of this many tokens. Those at a shard's end
                that fill no row are left out.
            overlap: Give each row of sequence_length one token more, the first of the next row, as
                next-token training needs.
            split_at_token: Read token files as documents that each end with this token, which is
                kept.
            token_feature: The name of a token file's one feature. To mix token files with other
                formats, give the key that those have.
            header: Whether the first row names the columns. If not, they are column_1, column_2 and
                so on. auto goes by the first rows and the features, and stops if they leave it
                open.
            delimiter: What parts the cells: comma, tab, semicolon, or any one character. By default
                the first rows show it.
            quoting: double is RFC 4180, and with none a quote is text. auto is double, except that
                between tabs quotes are text in a row that only then fits.
            skip_lines: Lines to pass over at the top of each shard, such as a title above the
                header.
            encoding: That of shards with no byte order mark, such as windows-1252. Cells become
                UTF-8. With bytes they are neither checked nor converted.
            decimal: The decimal mark. auto is a comma if the first rows have such numbers between
                semicolons.
            where: Keep only the records for which this holds, as in score >= 3 or language == en.
                With several, all must hold.
            subset: Keep a share of the records, such as 0:0.99 to train on and 0.99:1 to validate.
                They are the same whatever the seed, the shuffle and the ranks.
            tokenizer: A tokenizer.json, or its folder, for the features that have the modifier
                tokenize. A tokenizers.Tokenizer or a Transformers tokenizer works too.
            tokenizer_json: In place of tokenizer, the text of that file.
            special_tokens: What becomes of a special token that a document spells out, such as
                <|endoftext|>: it is tokenized as any text (the default), or it is matched and gets
                its id.
            map_input: A stored key that a program's map is shown. By default it is shown all. By
                default the function's attribute inputs, if it has one.
            map_version: A name for what a program's map does, to be changed with it. The lengths
                that it gives are then measured once and kept, and a position refuses another
                version. By default the function's attribute version, if it has one.
            batch_size: Rows in a batch, on this rank.
            remainder: What becomes of the records that do not fill a last step: a short batch (the
                default on one rank), dropped, or padded with filler rows that the column __valid__
                marks. Several ranks must choose.
            drop_remainder: The same as remainder=drop.
            pack: Put several records in each row. split joins them end to end and cuts where a row
                is full; best_fit keeps each whole, unless it is longer than a row.
            pack_length: Tokens in a packed row.
            end_of_document: A token to put after each packed record.
            segment_ids: Add a column that numbers the records in a packed row from 1, and is 0 in
                padding.
            position_ids: Add a column that counts the tokens of each segment from 0. Padding is one
                segment.
            cu_seqlens: Add a column of the segments' bounds over the whole batch, as FlashAttention
                takes them, and max_seqlen, the length of the longest.
            bucket_boundaries: Batch records of similar length together. A length equal to a
                boundary goes to the bucket above it.
            bucket_batch_sizes: Rows in a batch, for each bucket: one more than there are
                boundaries. By default batch_size.
            pad_to_bucket_boundary: Pad to just below the bucket's boundary, so that there are few
                shapes.
            token_budget: In place of batch_size, batch records of similar length so that the rows
                times the padded length are at most this.
            length_feature: The feature whose length counts: its number of values, its size if it is
                bytes, or its value if it is one number. By default, the first with a -1 in its
                shape.
            weight_unit: What the weights of mixed sources count. auto is tokens when packing, and
                else records.
            shuffle: none reads shards in name order. stream interleaves shuffled shards, and blocks
                draws small ranges from all over the data; both then shuffle in windows. full
                permutes all records. blocks and full need shards that can seek; auto is blocks
                where all can, else stream. True is "auto".
            shuffle_buffer: The window that is shuffled together, in each split: records, or bytes
                with a unit, such as 256MiB. By default auto and blocks size it from the data, at
                about 90MiB and at most 256MiB; elsewhere it is 10000 records.
            seed: Fixes the order. Each epoch has a new one.
            file_parallelism: Shards that stream interleaves.
            file_shift_ratio: stream rotates the shuffled shards left by this share of their number;
                from 0 to below 1.
            epochs: Epochs in one loop, which ends on a multiple of this. 0 makes it endless.
            steps: Stop on reaching this step, counted from the start of training; 0 sets no such
                limit. Later loops are empty.
            span_epochs: Fill an epoch's last batch from the next epoch. The whole run is then one
                loop.
            resume: Go on from a state_dict(), or from the text of a position.
            allow_changes: What may differ from the run that is resumed, with no record lost or
                repeated: global_batch_size, pack_length, sources (added or removed) and shards
                (added).
            fingerprint: Sample every shard, so that a position is refused for data that was made
                again under the same names and sizes.
            start_step: Jump to this step, counted from the start of training.
            start_epoch: Jump to the beginning of this epoch, counted from 0.
            rank: This process's place among the data-parallel ranks, from 0. auto asks the launcher
                (torchrun, mpirun or srun), for world_size too. torch.distributed is asked before
                them. Among several processes, give this or group.
            world_size: The data-parallel ranks; 1 by default.
            global_batch_size: Rows in a step. By default batch_size x world_size; with gradient
                accumulation, a multiple of that.
            splits: The parts of an epoch that are shuffled apart and share each step equally. By
                default, the world size at the first start.
            on_error: skip turns a damaged or unfit record into a filler row, which the column
                __valid__ marks, and reports it. replace reports it too, but fills its row with a
                good record of a nearby step. Each report is a SkippedRecordWarning.
            skip_limit: Under on_error=skip or replace, stop when this rank skips more records than
                this in one epoch.
            check_images: A record is bad unless this key's images can be decoded whole, whether or
                not a feature reads them. * is every value that starts like an image or has an
                image's ending.
            record_size_limit: Refuse a record that declares more bytes than this.
            threads: Threads that read and build. By default, the CPUs that affinity and the cgroup
                allow, shared among the node's ranks.
            io_engine: How files are read. auto takes io_uring where the system allows it.
            io_depth: The most reads that a thread has in flight with io_uring; at most 16 of them
                are in one shard.
            read_size: The most bytes in one read, rounded up to a multiple of 4KiB. By default
                about 256KiB, which stays in the CPU's cache.
            direct: Read past the page cache (O_DIRECT), where the file system allows it.
            memory_limit: The most memory for records and batches, those that you hold included. By
                default, half of what the machine or the cgroup has, shared among the node's ranks.
            cache_dir: Keep what is read from URLs in this folder on a local disk, for later epochs
                and runs. The node's ranks share it.
            cache_limit: The most disk space that cache_dir takes. By default, half of what the disk
                would have free without it.
            index_dir: Where indexes are kept. By default $HEADRACE_INDEX_DIR, else headrace in the
                user's cache folder.
            index_limit: The most that the index folder keeps; what was used longest ago is removed.
                By default 10GiB, beyond which the last week's files stay, and no limit for a folder
                that you chose.
            aws_profile: The profile of the AWS files for s3://. Unlike AWS_PROFILE, it comes before
                keys and roles in the environment.
            aws_region: The region in which s3:// is tried first, in place of AWS_REGION or the
                profile's.
            requester_pays: Agree to be billed for reading s3:// and gs:// buckets that ask for it.
            remote_timeout: Give up on a URL whose requests have brought nothing for this long.
                Silence for an eighth of it ends one try.
            credentials: For URLs: a boto3 or botocore Session, google-auth credentials, tokens as
                {"hf://": token, "https://host": token}, a list of those, or a function that returns
                them.
            group: Gives rank and world_size: the data-parallel ProcessGroup, DeviceMesh or mpi4py
                communicator.
            framework: "torch" gives tensors over the same memory. By default "numpy", unless there
                is a device.
            device: A torch device such as "cuda". Batches are copied there ahead of the loop.
            map: map(record, rng) runs on each record before it is shuffled, tokenized and packed.
                It gets a dict, and returns a dict of the fields that the features read, several, or
                None.
            transform: transform(batch, rng) runs on each batch, in parallel, and the loop gets its
                results in order. Seed and step fix rng, a NumPy Generator, and draws from the
                global generators.
            transform_threads: How many calls of it run at once. By default the same as threads.
            transform_processes: Run it in so many worker processes, or with 0 in none. By default
                it runs on threads, and moves to processes if it draws from a global generator.
            feature: The command's name for features.
            file_pattern: RecordInput's name for files.
            compression_type: RecordInput's name for compression.
            file_buffer_size: RecordInput's name for shuffle_buffer.
            file_random_seed: RecordInput's name for seed.
            file_shuffle_shift_ratio: RecordInput's name for file_shift_ratio.

        Raises:
            TypeError, ValueError: A keyword or a feature is wrong.
            FileNotFoundError: A shard is missing.
        """
        keywords = dict(locals())
        del keywords["self"], keywords["unknown"]
        self._configure(keywords | unknown)

    def _configure(self, keywords: dict[str, Any]) -> None:
        raise NotImplementedError




class SourceKeywords:
    def __init__(
        self,
        files: Files,
        *,
        weight: float = 1,
        include_held_out: bool | None = None,
        format: Literal["auto", "tfrecord", "tar", "parquet", "arrow", "jsonl", "json", "csv", "lines", "npy", "megatron", "flat", "folder"] | None = None,
        compression: Literal["auto", "none", "gzip", "zlib", "zstd", "xz", "bzip2", "lz4"] | None = None,
        keep_blank_lines: bool | None = None,
        token_type: Literal["auto", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"] | None = None,
        sequence_length: int | None = None,
        overlap: bool | None = None,
        split_at_token: int | None = None,
        header: bool | Literal["auto", "true", "false"] | None = None,
        delimiter: str | None = None,
        quoting: Literal["auto", "double", "none"] | None = None,
        skip_lines: int | None = None,
        encoding: str | None = None,
        decimal: Literal["auto", "point", "comma"] | None = None,
        where: Iterable[str] | str | None = None,
        subset: str | None = None,
        shuffle: bool | Literal["none", "stream", "blocks", "full", "auto"] | None = None,
        shuffle_buffer: int | str | None = None,
        file_parallelism: int | None = None,
        file_shift_ratio: float | None = None,
        **unknown: Never,
    ) -> None:
        """Check the keywords. Those that are None take the Loader's value.

        Args:
            files: A path, a pattern or a list of them.
            weight: Its share of the mix, in weight_unit, beside the others'.
            include_held_out: Read a folder or glob whole although it holds test or validation files
                beside other shards.
            format: How records are stored: TFRecord, WebDataset, Parquet, Arrow, JSON Lines, one
                JSON array, CSV or TSV, any text, or tokens as .npy, as .bin with .idx, or flat:
                bare, or as llm.c and lit-llama write them; or as a folder with a file for each.
                auto decides by content, and for CSV and a folder of images by name.
            compression: How shards are compressed. auto decides for each shard, by its content.
            keep_blank_lines: Make records of lines that are empty or only white space, and of rows
                of CSV that have no value.
            token_type: How a token file stores its tokens. One with no header or .idx file needs
                it.
            sequence_length: Read token files as rows of this many tokens. Those at a shard's end
                that fill no row are left out.
            overlap: Give each row of sequence_length one token more, the first of the next row, as
                next-token training needs.
            split_at_token: Read token files as documents that each end with this token, which is
                kept.
            header: Whether the first row names the columns. If not, they are column_1, column_2 and
                so on. auto goes by the first rows and the features, and stops if they leave it
                open.
            delimiter: What parts the cells: comma, tab, semicolon, or any one character. By default
                the first rows show it.
            quoting: double is RFC 4180, and with none a quote is text. auto is double, except that
                between tabs quotes are text in a row that only then fits.
            skip_lines: Lines to pass over at the top of each shard, such as a title above the
                header.
            encoding: That of shards with no byte order mark, such as windows-1252. Cells become
                UTF-8. With bytes they are neither checked nor converted.
            decimal: The decimal mark. auto is a comma if the first rows have such numbers between
                semicolons.
            where: Keep only the records for which this holds, as in score >= 3 or language == en.
                With several, all must hold.
            subset: Keep a share of the records, such as 0:0.99 to train on and 0.99:1 to validate.
                They are the same whatever the seed, the shuffle and the ranks.
            shuffle: none reads shards in name order. stream interleaves shuffled shards, and blocks
                draws small ranges from all over the data; both then shuffle in windows. full
                permutes all records. blocks and full need shards that can seek; auto is blocks
                where all can, else stream. True is "auto".
            shuffle_buffer: The window that is shuffled together, in each split: records, or bytes
                with a unit, such as 256MiB. By default auto and blocks size it from the data, at
                about 90MiB and at most 256MiB; elsewhere it is 10000 records.
            file_parallelism: Shards that stream interleaves.
            file_shift_ratio: stream rotates the shuffled shards left by this share of their number;
                from 0 to below 1.

        Raises:
            TypeError, ValueError: A keyword is wrong.
        """
        keywords = dict(locals())
        del keywords["self"], keywords["unknown"]
        self._configure(keywords | unknown)

    def _configure(self, keywords: dict[str, Any]) -> None:
        raise NotImplementedError
