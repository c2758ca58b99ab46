import type { Check } from '../../model/check.ts';

export const WORKLOAD_CHECKS: Check[] = [];
