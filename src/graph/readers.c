#include "graph/readers.h"

#include "base/recycle.h"

static void attach(Edge *edge, Node *input) {
  edge->link = input->buffer ? &input->buffer->aliasing.readers : &input->readers;
  edge->next = *edge->link;
  if (edge->next) edge->next->link = &edge->next;
  *edge->link = edge;
}

static void detach(Edge *edge) {
  if (!edge->link) return;
  *edge->link = edge->next;
  if (edge->next) edge->next->link = edge->link;
  edge->link = NULL;
}

bool bz_list_reader(Node *x) {
  if (x->edges || !x->inputs.n) return true;
  if (!(x->edges = bz_take_block((size_t)x->inputs.n * sizeof(Edge)))) return false;
  for (int k = 0; k < x->inputs.n; k++) {
    x->edges[k].reader = x;
    attach(&x->edges[k], x->inputs.v[k]);
  }
  return true;
}

void bz_unlist_reader(Node *x) {
  for (int k = 0; k < x->inputs.n; k++) detach(&x->edges[k]);
  bz_give_block(x->edges, (size_t)x->inputs.n * sizeof(Edge));
  x->edges = NULL;
}

void bz_pass_readers_to_buffer(Node *x) {
  for (Edge *edge; (edge = x->readers);) {
    detach(edge);
    attach(edge, x);
  }
}

void bz_forget_readers(Buffer *buffer) {
  while (buffer->aliasing.readers) detach(buffer->aliasing.readers);
}

void bz_redirect(Edge *edge, Node *input) {
  detach(edge);
  (*bz_input_at(edge))->refs--;
  *bz_input_at(edge) = bz_retain(input);
  attach(edge, input);
}
