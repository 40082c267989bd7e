# The volume of models that every student mounts, and the job that fills it once.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: decodelib-models
spec:
  storageClassName: shared-files # one of yours that many nodes can mount, such as NFS
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 5Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: decodelib-models
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsUser: 1000
        fsGroup: 100
      containers:
        - name: download
          image: registry.example.org/decodelib:1
          args: [decodelib, download, --all, --to, /srv/decodelib/models]
          volumeMounts:
            - name: models
              mountPath: /srv/decodelib/models
      volumes:
        - name: models
          persistentVolumeClaim:
            claimName: decodelib-models
