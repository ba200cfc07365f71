/* Line and bar plots as inline SVG, which take their colours from the page's style sheet. */
#ifndef HR_PERF_HARNESS_PLOT_H
#define HR_PERF_HARNESS_PLOT_H

#include <stdbool.h>
#include <stdio.h>

/* The style sheet has the classes c0 to c9. */
enum { PLOT_COLOURS = 10 };

/* A UNIT_NUMBER is shortened, as in "12 k", and a UNIT_WHOLE is not. */
enum unit { UNIT_NUMBER, UNIT_WHOLE, UNIT_PERCENT, UNIT_NANOSECONDS };

struct point {
    double x;
    double y;
};

struct line {
    const char *name;
    struct point *points;
    size_t point_count;
};

/* A labelled place on the x axis. */
struct tick {
    double x;
    const char *label;
};

struct plot {
    const char *title;
    const char *x_title;
    enum unit y_unit;
    bool has_bars;     /* Each point is a bar at its tick, and points are not joined. */
    bool marks_points; /* They are few, and lie at whole numbers. */
    double target;     /* A dashed level; 0 for none. */

    struct line *lines;
    size_t line_count;
    struct tick *ticks; /* With none, the x axis is numbered from zero. */
    size_t tick_count;
};

/* The line of that name, which is added if it is new. It is valid until the next is added. */
struct line *plot_line(struct plot *plot, const char *name);
void line_add(struct line *line, double x, double y);
void plot_add_tick(struct plot *plot, double x, const char *label);

/* A whole <figure>; nothing if there are no points. */
void plot_write(FILE *page, const struct plot *plot);

/* One entry of a legend. */
void write_swatch(FILE *page, size_t colour, const char *name);

/* Text that is safe both between tags and in a quoted attribute. */
const char *escaped(const char *text);

#define put(page, ...) ((void)fprintf(page, __VA_ARGS__))

#endif
