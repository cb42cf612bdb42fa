/* Defines the ends of the registry within the object. Left to the host's linker, the section would be garbage to
 * --gc-sections, since nothing names an entry. */
SECTIONS {
  .data.rel.ro.bz_registry 0 : {
    __start_bz_registry = .;
    *(bz_registry)
    __stop_bz_registry = .;
  }
}
