#!/bin/sh
# The runner fails on a wrong answer of every kind, and on cases that it cannot read.
set -eu
cases=${srcdir:?}/tests/cases
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# expect STATUS TEXT: the runner exits with STATUS and prints TEXT.
expect() {
    status=0
    tests/conformance "$folder" >"$folder/output" 2>&1 || status=$?
    if [ "$status" != "$1" ] || ! grep -qF "$2" "$folder/output"; then
        echo "expected status $1 and \"$2\", but got status $status and:"
        cat "$folder/output"
        exit 1
    fi
}

# doctor FILE ID EDIT [CAUSE]: the case passes as it is, and fails after the sed edit.
doctor() {
    grep -F "\"id\":\"$2\"" "$cases/$1.jsonl" >"$folder/one.jsonl"
    expect 0 "1 passed, 0 failed"
    sed -i "$3" "$folder/one.jsonl"
    expect 1 "FAILED $2: ${4:-mismatch}"
    expect 1 "0 passed, 1 failed"
}

expect 1 "holds a case"
: >"$folder/one.jsonl"
expect 1 "holds a case"
echo '{"id":' >"$folder/one.jsonl"
expect 1 "one.jsonl:1: FAILED (no id): unreadable"
echo '{"id":"new","op":"transpose"}' >"$folder/one.jsonl"
expect 1 "no known kind"

doctor squeeze rand0 's/"expect":.*/"expect":{"error":"OutOfRange"}}/'
doctor squeeze rand0 's/"input"/"inputs"/' unreadable
doctor batch mismatch_in_batch 's/"data":\[10,20\]/"data":[10,21]/'
doctor batch mismatch_in_batch 's/"shape":\[2,1\]/"shape":[1,2]/'
doctor batch mismatch_in_batch 's/"int64","shape":\[2,1\]/"int32","shape":[2,1]/'
doctor batch mismatch_in_batch 's/"data":\[30,31\]/"data":[30]/' unreadable
doctor padded_batch too_long 's/DataLoss/InvalidArgument/'
doctor padded_batch rank6 's/"padded_shapes":null/"padded_shapes":[[1,1,1,1,1,1]]/'
doctor example packed_int 's/300/301/'
doctor example packed_float 's/"nan"/"inf"/'
doctor example batch_mixed 's/\[2,0,1\]/[2,1,0]/'
doctor example seq_varlen 's/\[2,0,0,1,0\]/[2,0,1,0,0]/'
doctor tfrecord gzip 's/"626364"/"626365"/'
doctor tfrecord gzip 's/"clean"/"data_loss"/'
doctor tfrecord cut_at_18 's/"records":\["61"\]/"records":["62"]/'
doctor padding_queue pad_per_batch 's/"n":2/"n":1/'
doctor padding_queue drain_after_close 's/OutOfRange/Cancelled/'
doctor padding_queue capacity_full 's/"capacity":[0-9]*/"capacity":-1/'
doctor staging_map ordered_by_signed_key 's/"ordered":true/"ordered":false/'
doctor staging_map limit 's/"memory_limit":[0-9]*/"memory_limit":0/'
doctor staging_map duplicate_key 's/"quirk":"duplicate_key",//'

# A quirk is no licence for TensorFlow's answer.
doctor example two_packed_runs 's/"expect"/"was"/; s/"alt"/"expect"/; s/"was"/"alt"/'
doctor tfrecord gzip 's/^{/{"quirk":"damage_unreported",/'
