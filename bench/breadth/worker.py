"""One library's side: `python -m breadth.worker LIBRARY` answers the requests of workers.py, with these differences.

prepare ROW SEED     its ways; or `cannot`, and why
describe             the dtype, layout, shapes and static operands that were drawn
compare WAY FILE     the difference as a share of what is allowed
uncovered            the public names that have no row and no reason
"""

import sys
import warnings

from breadth.case import Case
from breadth.library import LIBRARIES
from breadth.table import ROWS, public_names, without_rows
from workers import answer, take_standard_output


def main() -> None:
    answers = take_standard_output()
    warnings.simplefilter("ignore")
    library = LIBRARIES[sys.argv[1]]()
    rows = {row.name: row for row in ROWS}
    for request in sys.stdin:
        match request.split():
            case ["about"]:
                print(library.version, file=answers)
            case ["uncovered"]:
                print(*without_rows(public_names(sys.modules["mlx.core"], library.names.layers)), file=answers)
            case ["prepare", name, seed]:
                try:
                    case = Case(library, rows[name], int(seed))
                    print(*case.ways, file=answers)
                except Exception as error:
                    print("cannot", f"{type(error).__name__}:", *str(error).split()[:40], file=answers)
            case ["describe"]:
                print(case.description, file=answers)
            case words:
                print(answer(case, words), file=answers)


if __name__ == "__main__":
    main()
