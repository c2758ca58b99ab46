import type { Analysis, Check } from '../../model/check.ts';
import type { DeletionRow } from '../../model/tables.ts';

export const FINALIZER_CHECKS: Check[] = [];

export const deletionRows: Analysis<DeletionRow[]> = async () => [];
