"""Write the first inputs of each target under inputs/. The others there once made a target fail."""

import bz2
import gzip
import io
import json
import lzma
import struct
import tarfile
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

INPUTS = Path(__file__).parent / "inputs"
PART = b"\n--\n"
FORMATS = ["tfrecord", "tar", "jsonl", "lines", "npy", "megatron", "flat", "auto"]
OVERLAP, BLANK_LINES, ROWS, DOCUMENTS, DETECTED = 1, 2, 4, 8, 16
GZIP, ZSTD, ZLIB, XZ, BZIP2, LZ4 = range(6)
PLAIN = 255
MESSAGE, LINE, SAMPLE, TOKENS = range(4)
UINT16 = 6


def write(target, name, content):
    (INPUTS / target).mkdir(parents=True, exist_ok=True)
    (INPUTS / target / name).write_bytes(content)


def npy(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


def tar(members, dialect=tarfile.USTAR_FORMAT):
    blocks = b""
    for name, content in members.items():
        info = tarfile.TarInfo(name)
        info.size = len(content)
        blocks += info.tobuf(dialect) + content + bytes(-len(content) % 512)
    marked = bytearray(blocks)
    for at in range(0, len(marked), 512):
        if marked[at + 257 : at + 262] == b"ustar":
            marked[at + 148 : at + 151] = b"SUM"
    return bytes(marked)


def zstd(content):
    """A skippable frame, then one with a block of these bytes and a block of a repeated byte."""
    blocks = (len(content) << 3).to_bytes(3, "little") + content + b"\x4b\0\0z"
    return b"\x50\x2a\x4d\x18\1\0\0\0x" + b"\x28\xb5\x2f\xfd\0\0" + blocks


def lz4(content):
    """A skippable frame, then one with a block of these bytes and a block with a match."""
    blocks = (
        struct.pack("<I", len(content) | 1 << 31) + content + b"\x11\0\0\0\x14z\1\0\xc0twelve bytes"
    )
    return b"\x50\x2a\x4d\x18\1\0\0\0x" + b"\x04\x22\x4d\x18\x60\x40\x82" + blocks + bytes(4)


def write_shards():
    def shard(name, content, kind="auto", flags=0, token_type=0, number=0, codec=PLAIN, repeats=0):
        settings = [FORMATS.index(kind), flags, token_type, number, 0, codec, 1, repeats]
        write("shards", name, bytes(settings) + content)

    payloads = [b"", b"one", bytes(range(90))]
    records = b"".join(struct.pack("<Q", len(p)) + b"SEAL" + p + b"SEAL" for p in payloads)
    lines = b'\xef\xbb\xbf{"a": 1}\r\n\n  \n{"b": [2]}\nlast'
    tokens = np.arange(24, dtype="<u2") % 7
    index = b"MMIDIDX\0\0" + struct.pack("<QBQQ2i2q3q", 1, 8, 2, 3, 4, 20, 0, 8, 0, 1, 2)
    end = bytes(1024)
    shard("tfrecord", records, codec=GZIP)
    shard("tfrecord-long", records, "tfrecord", codec=ZSTD, repeats=120)
    shard("ustar", tar({"a.cls": b"1", "a.txt": b"", "b.cls": b""}) + end, codec=ZLIB, repeats=3)
    shard("gnu", tar({"d/" * 60 + "a.cls": b"", "b.x": b""}, tarfile.GNU_FORMAT) + end, "tar")
    shard("pax", tar({"é.cls": b"", ".hidden": b""}, tarfile.PAX_FORMAT) + end)
    shard("lines", lines, codec=GZIP)
    shard("lines-long", lines, "lines", BLANK_LINES, repeats=255)
    shard("npy", npy(tokens.reshape(4, 6)), codec=ZLIB)
    shard("npy-rows", npy(tokens), "npy", ROWS | OVERLAP, number=4)
    shard("megatron", tokens.tobytes() + PART + index, codec=GZIP)
    shard("flat", tokens.tobytes(), "flat", DOCUMENTS, UINT16, 6, ZSTD, repeats=200)
    named = io.BytesIO()
    with gzip.GzipFile("name", "wb", fileobj=named, mtime=0) as file:
        file.write(lines)
    shard("gzip", named.getvalue(), flags=DETECTED, repeats=1)
    shard("zlib", zlib.compress(npy(tokens.reshape(2, 12))), flags=DETECTED)
    shard("zstd", zstd(lines), flags=DETECTED, repeats=1)
    shard("xz", lzma.compress(lines, preset=0) + bytes(4), flags=DETECTED, repeats=1)
    shard("bzip2", bz2.compress(lines, 1), flags=DETECTED, repeats=1)
    shard("lz4", lz4(lines), flags=DETECTED, repeats=1)
    wide = "é 😀\r\nlast\n"
    shard("utf-16", wide.encode("utf-16"), codec=LZ4, repeats=60)
    shard("utf-32", wide.encode("utf-32"), "lines", codec=BZIP2)
    shard("utf-16-xz", wide.encode("utf-16"), codec=XZ)


def write_framed_text():
    def text(target, name, content, choices=0, more=0, limit=0, repeats=0):
        write(target, name, bytes([choices, more, limit, repeats]) + content)

    quoted = b'id,text,id\r\n1,"a ""b""\nc",\r\n,,\r\n2,\xc3\xa9,"x"\r\n3\r\nid,text,id\r\n4,"open'
    text("csv", "quoted", quoted, limit=9)
    text("csv", "long", b'a,b\n1,"x,\ny"\n2,z\n3,"x,\ny"\n', choices=1, repeats=255)
    text("csv", "stray-quotes", b'1\t"a\n2\tb"\n3\t"c" d\n4\t"e"\n5\t"f\ng"\n', choices=2)
    text("csv", "excel", b"\xef\xbb\xbfsep=;\r\n a ;b\r\n1,5;2\r\n;\r\n", more=1)
    text("csv", "old-mac", b'title\rn, w\r1, "\xe9"\r2, x\r', more=14)
    text("csv", "utf-16", "a\tb\r\n1\té\r\n".encode("utf-16"))
    text(
        "json_array", "values", b'\xef\xbb\xbf [1, "a\\"]", {"b": [2, {}]} ,\n[], null,]\n', limit=5
    )
    text("json_array", "long", b'[{"a": "x\\\\"},{"a": "x\\\\"},', repeats=255)
    text("json_array", "faults", b'[{"a": "x\n}, 1 2,, // c\n 3] [4]')


def varint(value):
    value %= 1 << 64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def feature(values):
    if isinstance(values[0], bytes):
        return field(1, b"".join(field(1, value) for value in values))
    if isinstance(values[0], float):
        return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))
    return field(3, field(1, b"".join(map(varint, values))))


def example(steps=(), **context):
    entries = (field(1, field(1, k.encode()) + field(2, feature(v))) for k, v in context.items())
    sequence = field(2, b"".join(field(1, feature(step)) for step in steps))
    lists = field(2, field(1, field(1, b"s") + sequence)) if steps else b""
    return field(1, b"".join(entries)) + lists


def image(mode, kind, **settings):
    out = io.BytesIO()
    Image.radial_gradient("L").resize((21, 18)).convert(mode).save(out, kind, **settings)
    stored, at = bytearray(out.getvalue()), 8
    while kind == "PNG" and at < len(stored):
        at += 12 + int.from_bytes(stored[at : at + 4], "big")
        stored[at - 4 : at] = b"CRC!"
    return bytes(stored)


def write_records():
    def records(name, kind, features, parts, options=""):
        lines = [f"feature={text}" for text in features.split()] + options.split()
        write("records", name, bytes([kind]) + PART.join(["\n".join(lines).encode(), *parts]))

    numbers = [7**power % 70000 for power in range(60)]
    rows = [example(a=numbers[:n], b=[b"ab", b"cdef"], f=[0.5], n=[n]) for n in (60, 2, 9)]
    wide = [example(a=[-1, 1 << 40, 3] * 6), example(f=[1e30, -2.0]), example(n=[1])]
    lists = [example([[1, 2], [3]], n=[1]), example([[4, 5, 6]], n=[2])]
    records("padded", MESSAGE, "a:int32[-1],mask=m,lengths=l,pad=-1,multiple=4 n:uint8", rows)
    records("cut", MESSAGE, "a:int64[-1],truncate=8,pad_side=left f:float16[1],squeeze", rows)
    records("strings", MESSAGE, "b:bytes[-1],ragged h:int32[2],from=b,hash=99", rows)
    records(
        "raw", MESSAGE, "b:float32[-1,3],raw=uint8 n:int8,stack=s z:int8,stack=s,default=1", rows
    )
    records("missing", MESSAGE, "a:int64[-1] f:float64[2],default=[1,2],present=p", wide)
    records("lists", MESSAGE, "s:int16[-1,-1],list,mask=m t:int64[-1,-1],from=s,list,ragged", lists)
    records("budget", MESSAGE, "a:int32[-1],multiple=8", rows, "token_budget=64")
    packing = "pack_length=16 end_of_document=0 segment_ids=s position_ids=p cu_seqlens=c"
    records(
        "split",
        MESSAGE,
        "a:int32[-1],mask=m n:int64 l:int64[-1],from=a,labels=shifted __shard__:bytes",
        rows,
        f"pack=split {packing}",
    )
    documents = [bytes(range(size)) for size in (8, 20, 4)]
    records("tokens", TOKENS + 1, "tokens:int32[-1]", documents, f"pack=best_fit {packing}")
    sample = {"k.cls": b" 12\n", "k.x": b"-1.5e3", "k.npy": npy(np.ones((2, 3), "<f4"))}
    records("sample", SAMPLE, "cls:int8 x:float32 npy:float16[-1,3] __key__:bytes", [tar(sample)])
    long_enough_for_our_decoder = image("RGB", "JPEG", restart_marker_blocks=1) + bytes(1024)
    pictures = {
        "jpeg": (image("RGB", "JPEG", optimize=True), "uint8[4,5,3],random_crop,flip"),
        "restarts": (long_enough_for_our_decoder, "uint8[3,3,3],center_crop=9"),
        "progressive": (image("L", "JPEG", progressive=True), "float32[3,9,9],mean=0.5,std=2"),
        "cmyk": (image("CMYK", "JPEG", optimize=True), "float16[6,6],center_crop=8"),
        "png": (image("RGBA", "PNG"), "uint8[30,7,3],center_crop"),
        "palette": (image("1", "PNG"), "uint8[1,3,3],random_crop=[0.5,1],aspect=[1,2]"),
    }
    for name, (content, column) in pictures.items():
        records(name, LINE, f"line:{column},image,pixel_limit=9999", [content])
    exif = Image.Exif()
    exif[274] = 6
    frames = {"save_all": True, "append_images": [Image.new("RGB", (21, 18))]}
    views = {
        "exif": (image("RGB", "JPEG", exif=exif), "uint8[5,9,3],image,letterbox,filter=bicubic"),
        "webp": (image("RGBA", "WEBP", exif=exif), "uint8[-1,-1,3],image,random_crop,crop_box=b"),
        "webp-frames": (image("RGB", "WEBP", lossless=True, **frames), "float32[3,4,12],image"),
        "deep": (image("I;16", "PNG", exif=exif), "float16[7,5],image,flip,filter=bicubic"),
        "labels": (image("P", "PNG", bits=4), "int8[9,6],image=labels,letterbox,pad=-1,flip"),
    }
    for name, (content, column) in views.items():
        records(name, LINE, f"line:{column},pixel_limit=9999", [content])


def write_json():
    def lines(name, features, parts, options=""):
        settings = [f"feature={text}" for text in features.split()] + options.split()
        write("json", name, PART.join(text.encode() for text in ["\n".join(settings), *parts]))

    text = r"a\n\"b\" \u00e9\ud83d\ude00\udc00 " + "é日本語😀" * 4
    lines("text", "t:bytes h:int32,from=t,hash=9 line:bytes", [f'{{"t": "{text}"}}', '{"t":1.0}'])
    prose = r"A line,\n\"quoted\", with \\ and \\\" in it. " * 9 + text
    lines("prose", "t:bytes", [f'{{"t": "{prose}", "u": "{prose}"}}'])
    numbers = ['{"a": -1.5e-7, "b": "3"}', '{"b": 18446744073709551615, "a": NaN}', '{"b":true}']
    lines("numbers", "a:float32,default=0 b:uint64", numbers)
    ids = ['{"a": [1, 22, -333, 50256]}', '{"a":[0,123456789012,3.0]}', '{"a": [ ]}']
    lines("ids", "a:int64[-1],mask=m f:float64[-1],from=a,ragged", ids)
    either = ['{"a": [{"b": 1}], "c": [2]}', '{"a": [{}], "c": [3]}', '{"a.b;c": 4}', "{}"]
    lines("alternatives", "x:int64[-1],from=a.b;c y:bytes,from='d';c;line", either)
    lines("packed", "a:int64[-1]", ids, "pack=split pack_length=3")
    lists = ['{"a": [[1, null], [], null]}', '{"a": [null]}', '{"a": [[2, 3]]}']
    lines("lists", "a:int8[-1,-1],list,default=7", lists, "token_budget=64")
    lines("cubes", "a:float32[-1,1,2]", ['{"a": [[[1, 2]], [[3, 4]]]}', '{"a": [[[5, 6]]]}'])
    chats = ['{"m": [{"r": "u\\t", "c": {"x": [1]}}, {"r": null}]}', '{"m.r": "v", "m": {"r": 2}}']
    lines("paths", "m.r:bytes[-1],default=x,ragged m.c.x:int8[-1,-1],list m:bytes", chats)
    lines("names", ".line:bytes,default=x", ['{"line": "a", "\\u00e9": {}}', '{"": {"": 1}}', "x"])


def write_texts():
    options = {
        "values": "shuffle=blocks|shuffle_buffer=1.5 MiB|seed=-1|file_shift_ratio=.25|rank=auto|"
        "direct=on|memory_limit=2GB|compression_type=GZIP|batch-size=7|on_error=skip|shufle=1",
        "patterns": "files=d/{a,b{1,2}}-{08..11}, d/x.y@3,[a,b]*@2.gz",
        "urls": "files=s3://d/{1..2},https://u:p@d/x@2?a,b, d/y",
        "sources": 'source=a,b,weight=0.5,shuffle=full|source="c,""d",year=1d/x,token_type=int8',
        "buckets": "feature=a:int8[-1]|bucket_boundaries=4, 8|bucket_batch_sizes=3,2,1|"
        "pad_to_bucket_boundary=1|length_feature=a",
        "packing": "feature=a:int32[-1],lengths=n|pack=split|pack_length=8|segment_ids=s|"
        "position_ids=p|end_of_document=3",
        "features": r"feature='a\x41\n':bytes[2,-1],default=['x',y],pad=z,pad_to=3,present=p|"
        "feature=b:float[1,-1],list,squeeze=0,truncate=2,empty_is_missing,pad=-inf,mask=m|"
        "feature=c:uint16,hash=9,stack=s|feature=d:int64[-1,2],raw=int8,ragged,from=c",
        "image": "feature=x:float16[3,8,8],image,random_crop=[0.1,1],aspect=[0.5,2],flip,"
        "mean=[0,1,2],std=2,full_scale,pixel_limit=5|feature=y:uint8[4,4],image,center_crop=6",
    }
    for name, text in options.items():
        write("options", name, text.replace("|", "\n").encode())
    jobs = {
        "plain": "; note\n[global]\ngenerate=tokens\nfeature=a:int64\nruntime=1.5s\nramp_time=2ms\n"
        "[one]\npre_read\nsweep=threads=1,\"2\"\n[two]\nfiles: 'x' # note\nutilization=90%\n",
        "fio": "\ufeff[a ${SET}]\r\nbs=${UNSET:-4k}\r\nioengine=psync\r\niodepth=8\r\n"
        "numjobs=2\r\nstonewall\r\naccelerators=auto\r\nfilename=a:b\r\nrecord_size=1KiB\r\n"
        "rw=randread\r\n",
    }
    for name, text in jobs.items():
        write("jobs", name, text.encode())


def listing(keys, rest=""):
    entries = (f'<Contents><Key>{k}</Key><Size>9</Size><ETag>"e"</ETag></Contents>' for k in keys)
    return f"<ListBucketResult>{''.join(entries)}{rest}</ListBucketResult>"


def write_remote():
    config = (
        "[default]\nregion = cn-north-1\n[profile 'p'] ; note\nservices=s\ns3 =\n"
        " addressing_style = virtual\n[services s]\ns3=\n  endpoint_url=http://store/"
    )
    keys = "[p]\naws_access_key_id=A\naws_secret_access_key=B\naws_session_token=C"
    more = "<IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken>"
    encoded = "<EncodingType>url</EncodingType>"
    folder = "<CommonPrefixes><Prefix>d/x/</Prefix></CommonPrefixes>"
    commit = json.dumps({"sha": "a" * 40})
    tree = json.dumps([{"type": "file", "path": "d/x", "oid": "1", "size": 9}])
    splits = [{"split": "train", "path": ["d/*"]}, {"split": "test", "path": "d/x"}]
    configs = [{"config_name": "a", "data_files": splits}, {"data_dir": "d"}]
    card = json.dumps({"cardData": {"configs": configs}})
    searches = {
        "web": ("https://u:p%40@host:8/a b?x=1#y", []),
        "tree": ("s3://b/d/**/[a-c]*", [listing(["d/e/a+%41"], more + encoded), listing(["d/.x"])]),
        "folder": ("s3://b.c/d/?", [listing(["d/a", "d/"], folder), listing(["d/x/1"])]),
        "google": ("gs://b/d/*", [listing(["d/a"]).replace("<S", "<Generation>7</Generation><S")]),
        "hub": ("hf://datasets/a/b@refs/pr/1/d/x", [commit, tree]),
        "card": ("hf://datasets/a/b", [commit, card, tree]),
    }
    for number, (name, (url, pages)) in enumerate(searches.items()):
        parts = [text.encode() for text in (f"{url}\n{config}", keys, *pages)]
        write("remote", name, bytes([0, number]) + PART.join(parts))
    refusal = "<Error><Code>ExpiredToken</Code><Message>Too late.</Message></Error>"
    answers = {
        "look": ([0, 1, 0, 0], '\nContent-Range: bytes 0-0/9\nETag: W/"e"\nLast-Modified: x', "a"),
        "part": ([1, 1, 4, 7, 2, 9], "\nContent-Range: bytes 4-19/22", refusal[:16]),
        "whole": ([1, 0, 4, 7, 2, 27], "\nContent-Length: 40", refusal[:40]),
        "page": ([2, 0, 0, 99, 9, 0], "\nContent-Length: 40", refusal[:40]),
        "moved": ([0, 3, 0, 0], "https://u:p@other/\nx-amz-bucket-region: eu", ""),
        "limited": ([7, 9, 0, 0, 9, 0], '\nRateLimit: "api";r=0;t=5\nX-Error-Code: GatedRepo', ""),
        "linked": ([8, 0, 0, 99, 9, 0], '\nLink: <https://a/b?cursor=c>; rel="next"', "[]"),
        "refused": ([1, 4, 0, 0, 9, 0], "\nRetry-After: 1", refusal),
    }
    for name, (settings, headers, body) in answers.items():
        write(
            "remote",
            name,
            bytes([1, *settings]).ljust(7, b"\0") + PART.join([headers.encode(), body.encode()]),
        )
    printed = (
        r'{"AccessKeyId": "A", "SecretAccessKey": "\u0042\/", "SessionToken": null, '
        '"Expiration": "2999-01-02T03:04:05.6+01:00"}'
    )
    write("remote", "keys", bytes([2]) + printed.encode())


def write_keys():
    config = (
        "[DEFAULT]\nregion: us-iso-east-1\n[profile 'p'] ; note\nservices=s\nsso_role_name=r\n"
        "credential_process = a\n  b\n[services s]\ns3=\n  endpoint_url=http://store/"
    )
    keys = "[p]\naws_access_key_id=A\naws_secret_access_key=B\naws_session_token=C"
    commands = "HEADRACE_TOKEN_COMMANDS=gs://=anonymous\rhttp://[::1]:80/ = a b"
    inputs = {
        "aws": (0, "https://host:443/a?b=1&a&a=2", "AWS_PROFILE=p", config, keys),
        "google": (1, "https://host", "GOOGLE_APPLICATION_CREDENTIALS=a", "", ""),
        "hub": (2, "http://127.0.0.1", "HF_HOME=~/${HOME}/$A\nHF_TOKEN= ", "", " token\n"),
        "web": (3, "http://[::1]", f"{commands}\nhttp_proxy=a@b:1\nno_proxy=a, ::1", "", ""),
    }
    for name, (provider, url, variables, *files) in inputs.items():
        parts = [text.encode() for text in (f"{url}\n{variables}", *files)]
        write("keys", name, bytes([provider]) + PART.join(parts))


def write_saved():
    for run in range(6):
        write("saved", f"index-{run}", bytes([run, 0, 0, 8 * run, 0, 1]))
        write("saved", f"position-{run}", bytes([run, 1]) + b" step=3 epoch=0\n record=1 group=0")
    for run in range(3, 10):
        write("saved", f"numbers-{run}", bytes([run, 3, 20 + run, 4, 40 + run, 5]))
        write("saved", f"head-{run}", bytes([run, 3, 1, 4, 3, 4, 0]))
    histories = {
        "changes": (
            6,
            " batch_change=0:9:3 former_lengths=0:5:7/0:9:30 mix_epochs=0:50\n open=3/5",
        ),
        "found-former-length-ahead": (6, " former_lengths=0:1048576:20"),
        "points": (7, " era_points=0:0/1:2 group_rules=1\n eras=0/40 open=2:0:1 at=0:64"),
        "roster": (9, " group_sizes=1:9:0/0:0:1 grown=1:1:7:2 weight_unit=records"),
    }
    for name, (run, words) in histories.items():
        write("saved", name, bytes([run, 1]) + words.encode())
    write("saved", "eras", bytes([4, 1]) + b" weights=1:2/3:4 eras=0/8 epoch_step=1 rank_rows=0")
    write("saved", "text", bytes([0, 2]) + b"headrace-position version=1 checksum=00000000\n")


if __name__ == "__main__":
    write_shards()
    write_framed_text()
    write_records()
    write_json()
    write_texts()
    write_remote()
    write_keys()
    write_saved()
