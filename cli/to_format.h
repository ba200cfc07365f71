/* Turning records into shards of another format, TFRecord or JSON Lines, by way of a pipeline. */
#ifndef HR_CLI_TO_FORMAT_H
#define HR_CLI_TO_FORMAT_H

#include "cli/dataset.h"

/*
 * The dataset has its folder, its inputs and its count of shards, and says whether it holds lines.
 * Returns an exit status.
 */
int convert_to_format(struct dataset dataset, const struct arguments *arguments);

#endif
