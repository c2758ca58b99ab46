import type { Analysis, Check } from '../../model/check.ts';
import type { PolicyRow } from '../../model/tables.ts';

export const POLICY_CHECKS: Check[] = [];

export const policyRows: Analysis<PolicyRow[]> = async () => [];
