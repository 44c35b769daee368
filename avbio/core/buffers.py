"""A buffer that grows while earlier views of it stay in use."""


def extended(buffer: bytearray, data: bytes) -> bytearray:
    """In place, unless an array still views the buffer. That array then keeps the old one."""
    try:
        buffer += data
    except BufferError:
        return buffer + data
    return buffer
