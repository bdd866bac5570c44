/* QEMU's virt machine has only RAM, so its start stands in for flash. */
MEMORY {
  FLASH : ORIGIN = 0x80000000, LENGTH = 256K
  RAM : ORIGIN = 0x80040000, LENGTH = 64K
}
