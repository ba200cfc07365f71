#include "perf/harness/plot.h"

#include <math.h>
#include <string.h>

#include "cli/wording.h"
#include "perf/harness/keep.h"

enum { WIDTH = 520, HEIGHT = 270, LEFT = 68, RIGHT = 500, TOP = 20, BOTTOM = 226 };
enum { STEPS_WANTED = 5, TICK_LABELS_MAX = 12, TICK_MARGIN = 26, AXIS_LETTERS = 48 };
enum { BAR_WIDTH_MAX = 64, LABELLED_BAR_WIDTH_MIN = 52 };

/* Of the room between two ticks, the share that their bars fill. */
#define BARS_SHARE 0.8

/* The ends and the distance between grid lines. On a logarithmic axis they are exponents. */
struct axis {
    double low;
    double high;
    double step;
    double from_pixel;
    double to_pixel;
    bool is_logarithmic;
};

const char *escaped(const char *text)
{
    char *safe = keep(strlen(text) * strlen("&#00;") + 1);
    const char *control_end = text;
    for (char *end = safe; *text; text++) {
        if (text >= control_end)
            control_end = text + control_bytes(text);
        if (text < control_end)
            end += sprintf(end, "\\x%02x", (unsigned char)*text);
        else if (strchr("<>&\"'", *text))
            end += sprintf(end, "&#%d;", *text);
        else
            *end++ = *text;
    }
    return safe;
}

struct line *plot_line(struct plot *plot, const char *name)
{
    for (size_t i = 0; i < plot->line_count; i++)
        if (strcmp(plot->lines[i].name, name) == 0)
            return &plot->lines[i];
    plot->lines = keep_growing(plot->lines, plot->line_count, sizeof *plot->lines);
    plot->lines[plot->line_count] = (struct line){.name = name};
    return &plot->lines[plot->line_count++];
}

void line_add(struct line *line, double x, double y)
{
    if (!isfinite(x) || !isfinite(y))
        return;
    line->points = keep_growing(line->points, line->point_count, sizeof *line->points);
    line->points[line->point_count++] = (struct point){x, y};
}

void plot_add_tick(struct plot *plot, double x, const char *label)
{
    plot->ticks = keep_growing(plot->ticks, plot->tick_count, sizeof *plot->ticks);
    plot->ticks[plot->tick_count++] = (struct tick){x, label};
}

static double pixel(const struct axis *axis, double value)
{
    double share = axis->high > axis->low ? (value - axis->low) / (axis->high - axis->low) : 0.5;
    return axis->from_pixel + share * (axis->to_pixel - axis->from_pixel);
}

static double height_of(const struct axis *y, double value)
{
    return pixel(y, y->is_logarithmic ? log10(fmax(value, 1)) : value);
}

/* Grid lines fall on 1, 2 or 5 times a power of ten. */
static struct axis axis_from_zero(double high, double from_pixel, double to_pixel)
{
    double rough = (high > 0 ? high : 1) / STEPS_WANTED;
    double step = pow(10, floor(log10(rough)));
    step *= rough > 5 * step ? 10 : rough > 2 * step ? 5 : rough > step ? 2 : 1;
    return (struct axis){0,    fmax(ceil(high / step - 0.02), 1) * step, step, from_pixel, to_pixel,
                         false};
}

static const char *label_of(double value, enum unit unit)
{
    static const char *const multiples[] = {"", " k", " M", " G"};
    static const char *const times[] = {" ns", " &micro;s", " ms", " s"};
    if (unit == UNIT_PERCENT)
        return keep_text("%.3g%%", value);
    if (unit == UNIT_WHOLE && value >= 999.5)
        return keep_text("%s", format_number((uint64_t)fmin(round(value), 0x1p63)).text);
    size_t power = 0;
    for (; power < 3 && value >= 999.5; power++)
        value /= 1000;
    return keep_text("%.3g%s", value, (unit == UNIT_NANOSECONDS ? times : multiples)[power]);
}

/* Labels that share a long start, as paths do, differ at their ends. So the end is kept. */
static const char *shortened(const char *label, size_t letters)
{
    if (strlen(label) <= letters)
        return escaped(label);
    const char *end = label + strlen(label) - (letters - 1);
    while ((*end & 0xc0) == 0x80) /* Inside a character of UTF-8. */
        end++;
    return keep_text("&hellip;%s", escaped(end));
}

static void write_ticks(FILE *page, const struct plot *plot, const struct axis *x)
{
    size_t stride = 1 + (plot->tick_count - 1) / TICK_LABELS_MAX;
    for (size_t i = 0; i < plot->tick_count; i += stride) {
        const char *label = plot->ticks[i].label;
        put(page, "<text x=%.1f y=%d>%s<title>%s</title></text>", pixel(x, plot->ticks[i].x),
            BOTTOM + 18, shortened(label, AXIS_LETTERS * stride / plot->tick_count),
            escaped(label));
    }
}

static void write_axes(FILE *page, const struct plot *plot, const struct axis *x,
                       const struct axis *y)
{
    for (long i = 0; i <= lround((y->high - y->low) / y->step); i++) {
        double value = y->low + (double)i * y->step;
        put(page, "<path class=grid d='M%d %.1fH%d'/><text class=y x=%d y=%.1f>%s</text>", LEFT,
            pixel(y, value), RIGHT, LEFT - 8, pixel(y, value) + 4,
            label_of(y->is_logarithmic ? pow(10, value) : value, plot->y_unit));
    }
    for (long i = 0; plot->tick_count == 0 && i <= lround(x->high / x->step); i++)
        put(page, "<text x=%.1f y=%d>%s</text>", pixel(x, (double)i * x->step), BOTTOM + 18,
            label_of((double)i * x->step, UNIT_NUMBER));
    write_ticks(page, plot, x);
    put(page, "<text class=key x=%d y=%d>%s</text>", (LEFT + RIGHT) / 2, HEIGHT - 6,
        escaped(plot->x_title));
    if (plot->target > 0)
        put(page, "<path class=target d='M%d %.1fH%d'/>", LEFT, pixel(y, plot->target), RIGHT);
}

static void write_line(FILE *page, const struct plot *plot, size_t number, const struct axis *x,
                       const struct axis *y)
{
    const struct line *line = &plot->lines[number];
    const struct point *end = line->points + line->point_count;
    put(page, "<g class='line c%zu'><title>%s</title><polyline points='", number % PLOT_COLOURS,
        escaped(line->name));
    for (const struct point *point = line->points; point < end; point++)
        put(page, "%.1f,%.1f ", pixel(x, point->x), height_of(y, point->y));
    put(page, "'/>");
    for (const struct point *point = line->points;
         point < end && (plot->marks_points || line->point_count == 1); point++)
        put(page, "<circle r=4 cx=%.1f cy=%.1f><title>%s</title></circle>", pixel(x, point->x),
            height_of(y, point->y), label_of(point->y, plot->y_unit));
    put(page, "</g>");
}

static void write_bars(FILE *page, const struct plot *plot, size_t number, const struct axis *x,
                       const struct axis *y)
{
    const struct line *line = &plot->lines[number];
    double count = (double)plot->line_count;
    double width = fmin(BARS_SHARE * (pixel(x, 1) - pixel(x, 0)) / count, BAR_WIDTH_MAX);
    put(page, "<g class='line c%zu'>", number % PLOT_COLOURS);
    for (size_t i = 0; i < line->point_count; i++) {
        const struct point *point = &line->points[i];
        double left = pixel(x, point->x) + ((double)number - count / 2) * width;
        double top = pixel(y, fmax(point->y, 0));
        const char *label = label_of(point->y, plot->y_unit);
        put(page, "<rect x=%.1f y=%.1f width=%.1f height=%.1f><title>%s: %s</title></rect>", left,
            top, 0.94 * width, BOTTOM - top, escaped(line->name), label);
        if (width >= LABELLED_BAR_WIDTH_MIN)
            put(page, "<text x=%.1f y=%.1f>%s</text>", left + width / 2, top - 4, label);
    }
    put(page, "</g>");
}

void write_swatch(FILE *page, size_t colour, const char *name)
{
    put(page, "<span><i class=c%zu></i>%s</span>", colour % PLOT_COLOURS, escaped(name));
}

/* Times that span a power of ten get a logarithmic axis. But a bar's length counts from zero. */
static struct axis y_axis(const struct plot *plot, double low, double high)
{
    low = fmax(low, 1);
    if (plot->y_unit != UNIT_NANOSECONDS || plot->has_bars || high < 10 * low)
        return axis_from_zero(high, BOTTOM, TOP);
    return (struct axis){floor(log10(low)), floor(log10(high)) + 1, 1, BOTTOM, TOP, true};
}

void plot_write(FILE *page, const struct plot *plot)
{
    double right = 0, low = INFINITY, high = plot->target;
    for (const struct line *line = plot->lines; line < plot->lines + plot->line_count; line++) {
        for (size_t i = 0; i < line->point_count; i++) {
            right = fmax(right, line->points[i].x);
            low = fmin(low, line->points[i].y);
            high = fmax(high, line->points[i].y);
        }
    }
    if (isinf(low))
        return;
    struct axis x =
        axis_from_zero(plot->marks_points ? fmax(right, STEPS_WANTED) : right, LEFT, RIGHT);
    if (plot->tick_count)
        x = (struct axis){plot->ticks[0].x,
                          plot->ticks[plot->tick_count - 1].x,
                          1,
                          LEFT + TICK_MARGIN,
                          RIGHT - TICK_MARGIN,
                          false};
    if (plot->has_bars)
        x = (struct axis){-0.5, (double)plot->tick_count - 0.5, 1, LEFT, RIGHT, false};
    struct axis y = y_axis(plot, low, high);

    put(page, "<figure><figcaption>%s</figcaption><svg role=img viewBox='0 0 %d %d'>",
        escaped(plot->title), WIDTH, HEIGHT);
    write_axes(page, plot, &x, &y);
    for (size_t i = 0; i < plot->line_count; i++)
        (plot->has_bars ? write_bars : write_line)(page, plot, i, &x, &y);
    put(page, "</svg><div class=legend>");
    for (size_t i = 0; plot->line_count > 1 && i < plot->line_count; i++)
        write_swatch(page, i, plot->lines[i].name);
    put(page, "</div></figure>\n");
}
