# An hourly scan under the role of role.yaml. The Job fails when the exit code is not 0, and its log is the report.
# No image is published: build your own, as docs/automation.md shows, and put its name below.
apiVersion: v1
kind: Namespace
metadata:
  name: policy-doctor
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: policy-doctor
  namespace: policy-doctor
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: policy-doctor
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: policy-doctor
subjects:
  - kind: ServiceAccount
    name: policy-doctor
    namespace: policy-doctor
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: policy-doctor
  namespace: policy-doctor
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A finding does not go away on a second try.
      backoffLimit: 0
      activeDeadlineSeconds: 600
      template:
        spec:
          serviceAccountName: policy-doctor
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: scan
              # Not a valid name, so that nobody else's image can be pulled by mistake.
              image: YOUR_IMAGE
              command: [kubectl-policy_doctor]
              args: [--fail-on=warning, --output=json]
              resources:
                requests: { cpu: 100m, memory: 256Mi }
                limits: { memory: 1Gi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
