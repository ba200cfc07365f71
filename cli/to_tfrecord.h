/* Turning the records of any format into TFRecord shards, by way of a pipeline. */
#ifndef HR_CLI_TO_TFRECORD_H
#define HR_CLI_TO_TFRECORD_H

#include "cli/dataset.h"

/* The dataset has its folder, its inputs and its count of shards. Returns an exit status. */
int convert_to_tfrecord(struct dataset dataset, const struct arguments *arguments);

#endif
