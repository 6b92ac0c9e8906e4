# gyronet evaluate --test-split attitude --data DATA
# The attitude suite. No model is trained on it; the tracker's constants were chosen on `recordings`.
recordings:
  - euroc/MH_0[135]*
  - euroc/V1_02*
  - euroc/V2_0[13]*
  - tumvi_raw/*room[135]
  - broad/0[29]*
  - kitti/2011_09_2*
  - kitti/2011_10_*
  - fetch_robot/0[1-46-8]*
  - tyrex/Guillaume*
  - repoimu/*Trial[12]
test:
  - euroc/MH_0[24]*
  - euroc/V1_0[13]*
  - euroc/V2_02*
  - tumvi_raw/*room[246]
  - broad/15*
  - kitti/2011_09_30*
  - fetch_robot/05*
  - tyrex/Jakob*
  - repoimu/*Trial3
