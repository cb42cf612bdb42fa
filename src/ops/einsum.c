/* Einstein summation: each factor is simplified alone, and then they are contracted in pairs, in a cheap order. */
#include "graph/open_extents.h"
#include "ops/ops.h"
#include "ops/subscripts.h"

#include <math.h>

/* Up to this many factors every order is weighed, in 3^n steps. */
enum { SEARCHED_FACTORS = 8 };

/* The ids of the two factors, and the labels that the loops run over. */
typedef struct {
  int left, right;
  LabelSet labels;
} Contraction;

typedef struct {
  Equation equation;
  LabelSet output;
  int extents[LABEL_COUNT];
  bool open[LABEL_COUNT];
  int operand_count, contraction_count;
  Contraction *contractions; /* Null unless the path is wanted. */
} Network;

/* ---- Factors ---- */

static int axis_of(const Factor *f, int label) {
  int axis = 0;
  while (f->labels.dim[axis] != label) axis++;
  return axis;
}

/* Appends those of the factor's labels that are in the set. */
static void append_labels(Scope *s, Shape *list, const Factor *f, LabelSet set) {
  for (int axis = 0; axis < f->labels.rank; axis++)
    if (set & bz_label_bit(f->labels.dim[axis])) bz_shape_append(s, list, f->labels.dim[axis]);
}

static Node *arranged(Scope *s, const Factor *f, Shape labels) {
  if (bz_failed(s)) return bz_poison();
  for (int i = 0; i < labels.rank; i++) labels.dim[i] = axis_of(f, labels.dim[i]);
  return bz_transpose(s, f->x, bz_ints(&labels));
}

static Factor diagonal_of(Scope *s, const Factor *f, int first, int second) {
  int label = f->labels.dim[first];
  if (bz_dim(s, f->x, first) != bz_dim(s, f->x, second))
    bz_fail(s, "the label %s is repeated on axes of shape %s that differ in extent", bz_label_text(s, label),
            bz_shape_text(s, f->x));
  Factor out = {bz_diagonal(s, f->x, 0, first, second), {0}, f->id};
  for (int axis = 0; axis < f->labels.rank; axis++)
    if (axis != first && axis != second) bz_shape_append(s, &out.labels, f->labels.dim[axis]);
  bz_shape_append(s, &out.labels, label);
  return out;
}

static void merge_repeated_labels(Scope *s, Factor *f) {
  for (int axis = 1; axis < f->labels.rank && !bz_failed(s); axis++) {
    int first = axis_of(f, f->labels.dim[axis]);
    if (first == axis) continue;
    *f = diagonal_of(s, f, first, axis);
    axis = 0;
  }
}

static void sum_over(Scope *s, Factor *f, LabelSet summed) {
  Shape axes = {0}, kept = {0};
  for (int axis = 0; axis < f->labels.rank; axis++)
    if (summed & bz_label_bit(f->labels.dim[axis])) bz_shape_append(s, &axes, axis);
  append_labels(s, &kept, f, ~summed);
  if (axes.rank) *f = (Factor){bz_sum(s, f->x, bz_ints(&axes), DROP_DIMS), kept, f->id};
}

/* Sums over the labels that both have, except the `kept` ones. */
static Factor contract(Scope *s, Network *net, const Factor *a, const Factor *b, LabelSet kept) {
  LabelSet shared = bz_label_set(&a->labels) & bz_label_set(&b->labels);
  Shape left = {0};
  append_labels(s, &left, a, shared & kept);
  int batch_rank = left.rank;
  Shape right = left;
  append_labels(s, &left, a, ~shared);
  Shape out = left;
  append_labels(s, &left, a, shared & ~kept);
  append_labels(s, &right, a, shared & ~kept);
  int summed_rank = right.rank - batch_rank;
  append_labels(s, &right, b, ~shared);
  append_labels(s, &out, b, ~shared);
  Node *x = arranged(s, a, left), *y = arranged(s, b, right);
  if (net->contractions)
    net->contractions[net->contraction_count] =
        (Contraction){a->id, b->id, bz_label_set(&a->labels) | bz_label_set(&b->labels)};
  return (Factor){bz_contract(s, x, y, batch_rank, summed_rank), out, net->operand_count + net->contraction_count++};
}

/* ---- The order ---- */

/* Notes the extent of each label, to choose an order by. Any order gives the right result, and the contractions check
 * the extents again, so they are read without pinning. */
static void note_extents(Scope *s, Network *net, const Factor *f) {
  for (int axis = 0; axis < f->labels.rank && !bz_failed(s); axis++) {
    int label = f->labels.dim[axis], extent = f->x->extents[axis], *known = &net->extents[label];
    bool differs = *known != 1 && extent != 1 && extent != *known;
    net->open[label] |= bz_is_open(f->x, axis);
    if (differs && net->open[label])
      bz_fail(s, "the label %s has an open extent and a different one, in shape %s", bz_label_text(s, label),
              bz_shape_text(s, f->x));
    else if (differs)
      bz_fail(s, "the label %s has the extents %d and %d", bz_label_text(s, label), *known, extent);
    if (extent != 1) *known = extent;
  }
}

static double volume(const Network *net, LabelSet set) {
  double product = 1;
  for (int half = 0; half < 2; half++)
    for (uint64_t bits = (uint64_t)(set >> 64 * half); bits; bits &= bits - 1)
      product *= net->extents[64 * half + __builtin_ctzll(bits)];
  return product;
}

/* The labels of the output, and those that more than `count` factors have. `count` is 1 or 2. */
static LabelSet needed_beyond(const Network *net, int count) {
  LabelSet more_than[3] = {0};
  for (int i = 0; i < net->equation.count; i++) {
    LabelSet own = bz_label_set(&net->equation.factors[i].labels);
    more_than[2] |= more_than[1] & own;
    more_than[1] |= more_than[0] & own;
    more_than[0] |= own;
  }
  return net->output | more_than[count];
}

/* Contracts the pair of factors that leaves the least data, and among ties the pair that costs least. */
static void contract_greedily(Scope *s, Network *net) {
  Factor *factors = net->equation.factors;
  LabelSet kept = needed_beyond(net, 2);
  double least_growth = INFINITY, least_work = INFINITY;
  int first = 0, second = 1;
  for (int i = 0; i < net->equation.count; i++)
    for (int j = i + 1; j < net->equation.count; j++) {
      LabelSet a = bz_label_set(&factors[i].labels), b = bz_label_set(&factors[j].labels);
      double growth = volume(net, (a ^ b) | (a & kept)) - volume(net, a) - volume(net, b), work = volume(net, a | b);
      if (growth > least_growth || (growth == least_growth && work >= least_work)) continue;
      least_growth = growth;
      least_work = work;
      first = i;
      second = j;
    }
  factors[first] = contract(s, net, &factors[first], &factors[second], kept);
  factors[second] = factors[--net->equation.count];
}

/* The cheapest way to contract a subset of the factors. */
typedef struct {
  LabelSet labels; /* Of the result. */
  double work;
  unsigned first; /* The subset that makes the left operand of the last contraction. */
} Route;

static void find_routes(const Network *net, Route *routes) {
  unsigned all = (1u << net->equation.count) - 1;
  LabelSet within[1 << SEARCHED_FACTORS] = {0};
  for (unsigned set = 1; set <= all; set++)
    within[set] = within[set & (set - 1)] | bz_label_set(&net->equation.factors[__builtin_ctz(set)].labels);
  for (unsigned set = 1; set <= all; set++) {
    Route *best = &routes[set];
    *best = (Route){within[set] & (net->output | within[all ^ set]), 0, 0};
    unsigned others = set & (set - 1); /* The lowest factor stays on the left. */
    for (unsigned second = others; second; second = (second - 1) & others) {
      const Route *a = &routes[set ^ second], *b = &routes[second];
      double work = a->work + b->work + volume(net, a->labels | b->labels);
      if (!best->first || work <= best->work) *best = (Route){best->labels, work, set ^ second};
    }
  }
}

static Factor follow_route(Scope *s, Network *net, const Route *routes, unsigned set) {
  if (!routes[set].first) return net->equation.factors[__builtin_ctz(set)];
  Factor a = follow_route(s, net, routes, routes[set].first), b = follow_route(s, net, routes, set ^ routes[set].first);
  return contract(s, net, &a, &b, routes[set].labels);
}

/* Gives the factors one dtype, no label twice, and no label that nothing else has. */
static void simplify(Scope *s, Network *net) {
  Factor *factors = net->equation.factors, *end = factors + net->equation.count;
  Dtype dtype = BZ_BOOL;
  for (Factor *f = factors; f < end; f++) dtype = bz_promote(dtype, f->x->dtype);
  LabelSet kept = needed_beyond(net, 1);
  for (int label = 0; label < LABEL_COUNT; label++) net->extents[label] = 1;
  for (Factor *f = factors; f < end; f++) {
    merge_repeated_labels(s, f);
    note_extents(s, net, f);
    f->x = bz_astype(s, f->x, dtype);
    sum_over(s, f, ~kept);
  }
}

static Node *contract_all(Scope *s, Network *net) {
  if (bz_failed(s)) return bz_poison();
  net->output = bz_label_set(&net->equation.output);
  net->operand_count = net->equation.count;
  simplify(s, net);
  while (net->equation.count > SEARCHED_FACTORS && !bz_failed(s)) contract_greedily(s, net);
  Route *routes = bz_failed(s) ? NULL : bz_alloc(s, sizeof *routes << net->equation.count);
  if (!routes) return bz_poison();
  find_routes(net, routes);
  Factor result = follow_route(s, net, routes, (1u << net->equation.count) - 1);
  return arranged(s, &result, net->equation.output);
}

Node *bz_einsum(Scope *s, const char *subscripts, Nodes operands) {
  return contract_all(s, &(Network){.equation = bz_parse_subscripts(s, subscripts, operands)});
}

/* ---- The path ---- */

/* Where a factor stands in the list once `done` contractions have taken theirs out. */
static int position_of(const Network *net, int id, int done) {
  int position = id;
  for (const Contraction *c = net->contractions; c < net->contractions + done; c++)
    position -= (c->left < id) + (c->right < id);
  return position;
}

static int label_count(LabelSet set) {
  return __builtin_popcountll((uint64_t)set) + __builtin_popcountll((uint64_t)(set >> 64));
}

EinsumPath bz_einsum_path(Scope *s, const char *subscripts, Nodes operands) {
  Network net = {.equation = bz_parse_subscripts(s, subscripts, operands)};
  net.contractions = bz_alloc(s, (size_t)operands.n * sizeof *net.contractions);
  int *steps = bz_alloc(s, 2 * (size_t)operands.n * sizeof *steps);
  LabelSet all = 0;
  for (int i = 0; i < operands.n && !bz_failed(s); i++) all |= bz_label_set(&net.equation.factors[i].labels);
  contract_all(s, &net);
  if (bz_failed(s)) return (EinsumPath){0};

  EinsumPath path = {
      .steps = {steps, 2 * net.contraction_count}, .loops = label_count(all), .terms = volume(&net, all)};
  for (int i = 0; i < net.contraction_count; i++) {
    Contraction c = net.contractions[i];
    steps[2 * i] = position_of(&net, MIN(c.left, c.right), i);
    steps[2 * i + 1] = position_of(&net, MAX(c.left, c.right), i);
    path.ordered_loops = MAX(path.ordered_loops, label_count(c.labels));
    path.ordered_terms += volume(&net, c.labels);
  }
  if (net.contraction_count == 0) {
    path.ordered_loops = path.loops;
    path.ordered_terms = path.terms;
  }
  return path;
}
