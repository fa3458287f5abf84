import ast
import graphlib
from pathlib import Path

import edged


def test_no_modules_name_each_other_in_a_circle_even_for_types():
    root = Path(edged.__file__).parent
    graph = {}
    for path in (*root.glob("service/**/*.py"), *root.glob("server/**/*.py")):
        name = ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
        imports = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        graph[name] = [(node.module, f"{node.module}.{each.name}") for node in imports for each in node.names]
    named = {name: {inner if inner in graph else outer for outer, inner in pairs} for name, pairs in graph.items()}
    graphlib.TopologicalSorter(named).prepare()
