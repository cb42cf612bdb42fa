/* The two ends of a file: an exporter, which gathers signatures, and an imported function, which chooses among them.
 * The constructors give a reference, for bz_unref, or null on failure. */
#pragma once

#include "export/export.h"

typedef struct Exporter Exporter;
typedef struct Imported Imported;

Exporter *bz_exporter_new(Scope *s, const char *path, bool shapeless);
void bz_exporter_set_metadata(Scope *s, Exporter *e, const char *text);
/* Traces `f` on the call's arrays, and replaces the file with one that has this signature too. A failure changes
 * neither the file nor the exporter. */
void bz_exporter_add(Scope *s, Exporter *e, Function *f, CallArguments call);

Imported *bz_import(Scope *s, const char *path);
const char *bz_imported_metadata(const Imported *f);
Nodes bz_call_imported(Scope *s, Imported *f, CallArguments call);
