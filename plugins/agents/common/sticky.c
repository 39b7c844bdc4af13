#include "agents/common/sticky.h"

bool result_is_sticky(int result)
{
	switch (result) {
	case 214: /* uncorrectable ECC error */
	case 220: /* uncorrectable NVLink error */
	case 226: /* contained error */
	case 700: /* illegal address */
	case 702: /* launch timeout */
	case 710: /* assert */
	case 714: /* hardware stack error */
	case 715: /* illegal instruction */
	case 716: /* misaligned address */
	case 717: /* invalid address space */
	case 718: /* invalid program counter */
	case 719: /* launch failed */
	case 721: /* tensor memory leak */
	case 810: /* MPS client terminated */
	case 911: /* external device */
		return true;
	default:
		return false;
	}
}
