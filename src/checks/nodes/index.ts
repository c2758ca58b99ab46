import type { Check } from '../../model/check.ts';
import { podProfileMissing } from './pod-profile-missing.ts';

export const NODE_CHECKS: Check[] = [podProfileMissing];
