# Sorts the images on the claim `photos` in eight shards, one file each on the claim `results`.
#   kubectl create -f deploy/sort-job.yaml
apiVersion: batch/v1
kind: Job
metadata:
  generateName: sortline-sort-
spec:
  completionMode: Indexed
  completions: 8            # must equal SHARDS, below
  parallelism: 4
  # A killed shard resumes from its checkpoint, and a failed shard does not stop the others.
  backoffLimitPerIndex: 3
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      # Exit code 1, as for an unreadable image, is deterministic, so the shard is not retried.
      - action: FailIndex
        onExitCodes: {operator: In, values: [1]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sort
          image: sortline:0.1.0
          args:
            - sort
            - /photos
            - --shard=$(JOB_COMPLETION_INDEX)/$(SHARDS)
            - --out=/results/part-$(JOB_COMPLETION_INDEX).jsonl
          env:
            - {name: SHARDS, value: "8"}
            - {name: SORTLINE_CITY, value: national}
          resources:
            requests: {cpu: 2, memory: 1536Mi}
            limits: {cpu: 2, memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: photos, mountPath: /photos, readOnly: true}
            - {name: results, mountPath: /results}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: photos, persistentVolumeClaim: {claimName: photos, readOnly: true}}
        - {name: results, persistentVolumeClaim: {claimName: results}}
        - {name: tmp, emptyDir: {}}
