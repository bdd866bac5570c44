/* The block RAM of picorv32/system.v. */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 64K
  RAM : ORIGIN = 0x00010000, LENGTH = 64K
}
