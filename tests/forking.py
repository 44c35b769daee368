import multiprocessing


def in_forked_child(call):
    """The child's exit code, or None if it hangs."""
    child = multiprocessing.get_context("fork").Process(target=call)
    child.start()
    child.join(20)
    code = child.exitcode
    child.kill()
    child.join()
    return code
