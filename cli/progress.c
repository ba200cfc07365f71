#include "cli/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/wording.h"

struct progress progress_start(const char *activity)
{
    const char *terminal = getenv("TERM");
    if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return (struct progress){0};
    uint64_t start_ns = now_ns();
    return (struct progress){
        .activity = activity, .start_ns = start_ns, .drawn_ns = start_ns, .reported_ns = start_ns};
}

bool progress_is_due(const struct progress *progress)
{
    return progress->activity && now_ns() - progress->drawn_ns >= PROGRESS_INTERVAL_NS;
}

static void draw(struct progress *progress, double done, double total, const char *amount,
                 const char *rate)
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
    char line[256];
    (void)snprintf(line, sizeof line, "%s%s  %s, %s/s", progress->activity, bar, amount, rate);
    status_line_show(line);
}

static uint64_t per_second(const struct progress *progress, uint64_t amount)
{
    return (uint64_t)((double)amount * 1e9 / (double)(now_ns() - progress->start_ns));
}

void progress_draw(struct progress *progress, uint64_t records, double done, double total)
{
    draw(progress, done, total, format_count(records, "record").text,
         format_number(per_second(progress, records)).text);
}

bool progress_of_opening(void *context, const struct hr_progress_info *opening)
{
    struct progress *progress = context;
    if (opening->stall)
        say_stall(opening->stall);
    uint64_t done_bytes = opening->done_bytes;
    /* Each pass over the data has a bar and a rate of its own. */
    bool is_new_pass =
        progress->activity && opening->total_bytes &&
        (strcmp(progress->activity, opening->activity) != 0 || done_bytes < progress->done_bytes);
    if (is_new_pass) {
        progress->activity = opening->activity;
        progress->start_ns = progress->reported_ns;
    }
    progress->done_bytes = done_bytes;
    progress->reported_ns = now_ns();
    if (opening->total_bytes && progress_is_due(progress))
        draw(progress, (double)done_bytes, (double)opening->total_bytes,
             format_size(done_bytes).text, format_size(per_second(progress, done_bytes)).text);
    return !interrupted();
}

void say_stall(const struct hr_error *stall)
{
    say("still waiting: %s", stall->message);
}
