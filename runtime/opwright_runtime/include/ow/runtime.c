/* The part of the runtime that every pack links. A program that links several packs takes the first one's. */
#define _GNU_SOURCE
#include "errors.inc"
#include "in_place.inc"
#include "interrupts.inc"
#include "intervals.inc"
#include "isa.inc"
#include "lists.inc"
#include "pool.inc"
#include "results.inc"
#include "strided.inc"
#include "sums.inc"
#include "tensors.inc"
