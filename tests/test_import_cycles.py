"""No module depends on itself through others, not even by an import inside a function."""

from graphlib import TopologicalSorter

import pytest

grimp = pytest.importorskip("grimp")


def test_no_modules_import_each_other():
    graph = grimp.build_graph("sparsewise", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100  # a cycle raises an error
