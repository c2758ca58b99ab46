import type { Check } from '../../model/check.ts';

export const WEBHOOK_CHECKS: Check[] = [];
