#include "cli/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/text.h"

struct progress progress_start(const char *activity)
{
    const char *terminal = getenv("TERM");
    if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return (struct progress){0};
    uint64_t start_ns = now_ns();
    return (struct progress){.activity = activity, .start_ns = start_ns, .drawn_ns = start_ns};
}

bool progress_is_due(const struct progress *progress)
{
    return progress->activity && now_ns() - progress->drawn_ns >= PROGRESS_INTERVAL_NS;
}

void progress_draw(struct progress *progress, uint64_t records, double done, double total)
{
    static const char full[] = "####################";
    const int width = sizeof full - 1;
    char bar[48] = "";
    if (total > 0) {
        double fraction = done < total ? done / total : 1;
        (void)snprintf(bar, sizeof bar, " [%-*.*s] %3d%%", width, (int)(fraction * width), full,
                       (int)(fraction * 100));
    }
    progress->drawn_ns = now_ns();
    double rate = (double)records * 1e9 / (double)(progress->drawn_ns - progress->start_ns);
    char line[256];
    (void)snprintf(line, sizeof line, "%s%s  %s, %s/s", progress->activity, bar,
                   format_count(records, "record").text, format_number((uint64_t)rate).text);
    status_line_show(line);
}
