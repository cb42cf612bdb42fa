#include "progress.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "system.h"

enum { BAR_WIDTH = 24, REDRAWS = 100, LINES = 10 };

Progress progress_start(int tokens_per_step) {
  return (Progress){.on_terminal = isatty(STDOUT_FILENO), .tokens_per_step = tokens_per_step, .since = now()};
}

static void draw_bar(double fraction) {
  printf("\r[");
  for (int i = 1; i <= BAR_WIDTH; i++) putchar(i <= fraction * BAR_WIDTH ? '#' : '.');
  printf("] ");
}

static void report(const Progress *p, double fraction) {
  if (p->on_terminal) draw_bar(fraction);
  printf("%3.0f%%  step %5d  loss %.3f  %6.0f tokens/s", floor(100 * fraction), p->steps,
         p->recent_loss / p->recent_steps, p->recent_steps * p->tokens_per_step / (now() - p->since));
  if (!p->on_terminal || fraction == 1) putchar('\n');
  fflush(stdout);
}

void progress_step(Progress *p, double fraction, float loss) {
  p->steps++;
  p->recent_steps++;
  p->recent_loss += loss;
  if (fraction < p->next_fraction) return;
  report(p, fraction);
  double reports = p->on_terminal ? REDRAWS : LINES;
  p->next_fraction = (floor(fraction * reports) + 1) / reports;
  p->since = now();
  p->recent_loss = 0;
  p->recent_steps = 0;
}
